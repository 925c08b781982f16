"""Commands on two real processes write what one process does, and a long-lived process does not grow."""

import gc
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
import pytest
from small_tokenizers import SENTENCES, save_small_base
from toy import run_on_two_processes
from transformers import pipeline

from abreast import processes
from abreast_launcher import main

AS_LETTERS = str.maketrans("0123456789", "aeiounrstl")
LINES = [f"{SENTENCES[number % 2][:-1]} {number}." if number != 4 else "" for number in range(11)]


def commands(folder, name):
    small, languages = ["--model", folder / "base"], ["--src-lang", "en", "--tgt-lang", "de"]
    jobs = {
        "translate": ["translate", folder / "lines.txt", "--json", *small],
        "align": ["align", folder / "pairs.txt", *small],
        "distill": ["distill", folder / "lines.txt", "--engine", "torch"],  # A random model's loops are left out.
    }
    return {job: [*map(str, [*flags, *languages, "--output", folder / f"{name}.{job}"])] for job, flags in jobs.items()}


def train_with_teachers(folder, name, batch_size):
    flags = ["--model", folder / "base", "--train-file", folder / "domains.tsv", "--output-dir", folder / name]
    flags += ["--src-lang", "en", "--tgt-lang", "de", "--train-teachers", "--per-device-train-batch-size", batch_size]
    return main(["train", "dtn", *map(str, flags)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    save_small_base("t5", folder / "base")
    (folder / "lines.txt").write_text("\n".join(LINES))
    (folder / "pairs.txt").write_text("".join(f"{line} ||| {SENTENCES[2]} {line[-3:]}\n" for line in LINES))
    rows = (f"{line}\t{SENTENCES[2]}\t{'ab'[number % 2]}\n" for number, line in enumerate(LINES))
    (folder / "domains.tsv").write_text("en\tde\tdomain\n" + "".join(rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ABREAST_CACHE", str(folder / "cache"))  # Empty, so that both build the engine at once.
        run_on_two_processes(__file__, folder)
    return folder


@pytest.mark.parametrize("job", ["translate", "align", "distill"])
def test_two_processes_write_what_one_does_in_input_order(job, folder):
    assert main(commands(folder, "one")[job]) == 0
    alone = (folder / f"one.{job}").read_text()
    assert (folder / f"two.{job}").read_text() == alone and len({*alone.splitlines()}) > 1


def test_two_processes_train_teachers_and_a_student(folder):
    assert pipeline("translation", model=str(folder / "two"), engine="torch").model.config.domains == ["a", "b"]


def test_two_processes_build_one_engine_at_once(folder):
    assert not [*folder.glob("cache/*/building-*")] and [*folder.glob("cache/*/backend-step-*/manifest.json")]


def growth_over_ten_thousand_calls(model):
    translate = pipeline("translation", model=str(model), src_lang="en", tgt_lang="de", max_new_tokens=2)

    def resident_after(calls):
        for number in calls:
            translate(f"Owls hunt {'mice ' * (number % 7)}{str(number).translate(AS_LETTERS)}.")
        gc.collect()
        return psutil.Process().memory_info().rss

    for number in range(10_000, 22_000):  # Fills the tokenizer's own cache, which stops at 10,000 words.
        translate.tokenizer(str(number).translate(AS_LETTERS))
    warm = resident_after(range(1000))
    return resident_after(range(1000, 10_000)) - warm


def test_memory_is_flat_over_ten_thousand_calls(folder):
    # Other tests leave hundreds of free MB in this heap: a leak could hide there, and the kernel may page them in.
    with ProcessPoolExecutor(1) as fresh:
        assert fresh.submit(growth_over_ten_thousand_calls, folder / "base").result() < 4 << 20


if __name__ == "__main__":
    for flags in commands(Path(sys.argv[1]), "two").values():
        assert main(flags) == 0 and processes.count() == 2
    assert train_with_teachers(Path(sys.argv[1]), "two", 2) == 0
