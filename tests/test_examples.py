"""The example scripts, and every Python example in the manual."""

import ast
import json
import random
import re
import runpy
import sys
from pathlib import Path

import pytest
from accelerate.commands.config.config_args import load_config_from_file
from transformers import pipeline

ROOT = Path(__file__).parent.parent
COLOURS = {"red": "rot", "green": "grün", "blue": "blau", "black": "schwarz", "white": "weiß"}


def run_example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(ROOT / "examples" / name))


def write_colours(path, words):
    generator = random.Random(0)
    with open(path, "w") as file:
        for _ in range(320):
            chosen = generator.sample(sorted(words), 2)
            row = {"en": " ".join(chosen), "de": " ".join(map(words.get, chosen)), "domain": generator.choice("ab")}
            print(json.dumps(row), file=file)
    return path


@pytest.fixture(scope="module")
def colour_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colours")
    corpus = write_colours(folder / "colours.jsonl", COLOURS)
    with pytest.MonkeyPatch.context() as monkeypatch:
        run_example("from_scratch.py", monkeypatch, corpus, folder, "--width", 64, "--epochs", 25)
    return folder


def test_a_model_learns_from_scratch_and_is_then_fine_tuned(colour_model, tmp_path, monkeypatch):
    translate = pipeline("translation", model=str(colour_model))
    assert translate("green white") == [{"translation_text": "grün weiß"}]

    corpus = write_colours(tmp_path / "swapped.jsonl", COLOURS | {"green": "blau", "blue": "grün"})
    arguments = corpus, tmp_path / "tuned", "--model", colour_model, "--epochs", 5
    run_example("fine_tune.py", monkeypatch, *arguments)
    assert pipeline("translation", model=str(tmp_path / "tuned"))("green white") == [{"translation_text": "blau weiß"}]


@pytest.mark.parametrize(
    ("name", "part"), [("segments", "segments"), ("domains", "domains"), ("alignment", "alignment_head")]
)
def test_each_methods_example_gives_the_model_its_part(name, part, colour_model, tmp_path, monkeypatch):
    run_example(
        f"{name}.py", monkeypatch, colour_model / "colours.jsonl", tmp_path, "--model", colour_model, "--steps", 2
    )
    assert json.loads((tmp_path / "config.json").read_text())[part]


def test_the_multi_gpu_config_is_valid():
    assert load_config_from_file(str(ROOT / "recipes/multi_gpu.yaml")).distributed_type == "MULTI_GPU"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_the_manuals_examples_run_and_show_real_results(page, tmp_path, monkeypatch):
    """A comment line right after an expression is its value."""
    monkeypatch.chdir(tmp_path)
    names, checked, blocks = {}, 0, re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    for block in blocks:
        lines = [*block.splitlines(), ""]
        for statement in ast.parse(block).body:
            source, after = ast.unparse(statement), lines[statement.end_lineno]
            if isinstance(statement, ast.Expr) and after.startswith("# "):
                assert eval(source, names) == ast.literal_eval(after[2:])
                checked += 1
            else:
                exec(source, names)
    assert checked == sum(line.startswith("# ") for block in blocks for line in block.splitlines())
