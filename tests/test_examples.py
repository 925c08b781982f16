"""The example scripts, and every Python example in the manual that shows its result."""

import ast
import json
import random
import re
import runpy
import sys
from pathlib import Path

import pytest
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
            print(json.dumps({"en": " ".join(chosen), "de": " ".join(map(words.get, chosen))}), file=file)
    return path


def test_a_model_learns_from_scratch_and_is_then_fine_tuned(tmp_path, monkeypatch):
    corpus = write_colours(tmp_path / "colours.jsonl", COLOURS)
    run_example("from_scratch.py", monkeypatch, corpus, tmp_path / "new", "--width", 64, "--epochs", 25)
    translate = pipeline("translation", model=str(tmp_path / "new"))
    assert translate("green white") == [{"translation_text": "grün weiß"}]

    corpus = write_colours(tmp_path / "swapped.jsonl", COLOURS | {"green": "blau", "blue": "grün"})
    arguments = corpus, tmp_path / "tuned", "--model", tmp_path / "new", "--epochs", 5
    run_example("fine_tune.py", monkeypatch, *arguments)
    assert pipeline("translation", model=str(tmp_path / "tuned"))("green white") == [{"translation_text": "blau weiß"}]


@pytest.mark.parametrize("page", ["README.md", "docs/translating.md", "docs/documents.md"])
def test_the_manual_shows_real_results(page):
    """A comment line right after an expression is its value."""
    names, checked = {}, 0
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        lines = [*block.splitlines(), ""]
        for statement in ast.parse(block).body:
            source, after = ast.unparse(statement), lines[statement.end_lineno]
            if isinstance(statement, ast.Expr) and after.startswith("# "):
                assert eval(source, names) == ast.literal_eval(after[2:])
                checked += 1
            else:
                exec(source, names)
    assert checked
