"""`abreast train recoversat`, `evaluate` and `steps`, from text to text, on small random models."""

import json
import runpy
from pathlib import Path

import pytest
import torch
from small_tokenizers import SENTENCES, save_small_base
from transformers import pipeline

import abreast
from abreast_launcher import main

SOURCES, TARGETS = SENTENCES[:2], SENTENCES[2:4]


def write_corpus(path):
    rows = [*zip(SOURCES, TARGETS, strict=True)] * 3 + [("No translation.", "")]
    path.write_text("".join(json.dumps({"translation": {"en": en, "de": de}}) + "\n" for en, de in rows))
    return path


def train(base, corpus, output, *flags):
    paths = ["--model", base, "--train-file", corpus, "--output_dir", output]
    sizes = ["--src-lang", "en", "--tgt-lang", "de", "--max-steps", 2, "--rank", 2, "--max-segments", 3]
    return main(["train", "recoversat", *map(str, [*paths, *sizes, *flags])])


@pytest.mark.parametrize(("family", "recipe"), [("t5", "anchored"), ("mbart", "anchored"), ("m2m100", "paper")])
def test_from_a_checkpoint_to_a_segmented_model(family, recipe, tmp_path, capsys):
    base, corpus = save_small_base(family, tmp_path / "base"), write_corpus(tmp_path / "pairs.jsonl")
    output, evaluation = tmp_path / "out", ["--eval-file", corpus, "--predict-with-generate", "--segments", 2]
    assert train(base, corpus, output, "--distill", "false", "--recipe", recipe, *evaluation) == 0
    assert {"eval_loss", "eval_bleu"} <= json.loads((output / "eval_results.json").read_text()).keys()

    whole = abreast.RecoverSATForTranslation.from_pretrained(output)
    added = abreast.RecoverSATForTranslation.from_pretrained(base, addon=output / "segments.safetensors")
    torch.testing.assert_close(added.state_dict(), whole.state_dict())
    assert whole.config.num_segments == 2
    if family != "t5":
        translate = pipeline("translation", model=str(output), engine="torch")
        with pytest.raises(ValueError, match="trained for en.* to de.*abreast train recoversat"):
            translate("Owls hunt mice.", src_lang="en", tgt_lang="fr", num_segments=2)

    capsys.readouterr()
    model = ["--model", str(output), "--src-lang", "en", "--tgt-lang", "de", "--engine", "torch"]
    assert main(["evaluate", str(corpus), *model, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert {"bleu", "chrf", "repetition", "omission"} == report["K=1"].keys() < report["K=2"].keys()


def test_a_second_stage_adds_a_narrow_decoder_that_the_engine_runs(tmp_path, capsys):
    base, corpus = save_small_base("mbart", tmp_path / "base"), write_corpus(tmp_path / "pairs.jsonl")
    flags = "--distill", "false", "--recipe", "paper"
    assert train(base, corpus, tmp_path / "early", *flags, "--narrow-from", 3) == 1
    assert "Train those first" in capsys.readouterr().err
    assert train(base, corpus, tmp_path / "one", *flags) == 0
    assert train(tmp_path / "one", corpus, tmp_path / "two", *flags, "--narrow-from", 3) == 0
    model = abreast.RecoverSATForTranslation.from_pretrained(base, addon=tmp_path / "two" / "segments.safetensors")
    assert model.segments.narrow.heads < model.decoder.heads
    translate = pipeline("translation", model=model, tokenizer=str(base), engine="onnx")
    assert "translation_text" in translate(SOURCES[0], num_segments=3)[0]


def test_a_second_run_resumes_and_another_job_is_refused(tmp_path, capsys):
    base, corpus = save_small_base("t5", tmp_path / "base"), write_corpus(tmp_path / "pairs.jsonl")
    flags = base, corpus, tmp_path / "out", "--distill", "false", "--recipe", "paper"
    assert train(*flags) == 0 and "Resuming" not in capsys.readouterr().err
    assert train(*flags) == 0 and "Resuming" in capsys.readouterr().err
    assert train(*flags, "--seed", 3) == 1 and "another run" in capsys.readouterr().err


def test_bad_flags_and_files_get_one_line(tmp_path, capsys):
    assert train("unused", tmp_path / "missing.txt", tmp_path / "out") == 1
    assert train("unused", "unused.txt", tmp_path / "out", "--segments", 4) == 1
    with pytest.raises(SystemExit):
        train("unused", "unused.txt", tmp_path / "out", "--ranks", 4)
    missing, too_many, unknown = capsys.readouterr().err.splitlines()
    assert "missing.txt" in missing and "--max-segments is 3" in too_many and "--ranks" in unknown
    assert not (tmp_path / "out").exists()


def test_scoring_given_translations(tmp_path, capsys):
    (tmp_path / "en").write_text("\n".join(SOURCES))
    (tmp_path / "de").write_text("\n".join(TARGETS))
    files = [str(tmp_path / "en"), "--target-file", str(tmp_path / "de"), "--translations", str(tmp_path / "de")]
    assert main(["evaluate", *files]) == 0
    assert capsys.readouterr().out.split()[-4:] == ["100.00", "100.00", "0.00", "0.00"]


def test_the_papers_recipe_trains_a_student_from_scratch(tmp_path, monkeypatch):
    base, corpus = save_small_base("t5", tmp_path / "base"), write_corpus(tmp_path / "pairs.jsonl")
    flags = [base, corpus, "en", "de", "--output-dir", tmp_path / "out", "--max-steps", 2, "--warmup-steps", 0]
    monkeypatch.setattr("sys.argv", ["recipe", *map(str, flags)])
    ran = runpy.run_path(str(Path(__file__).parent.parent / "recipes" / "recoversat_paper.py"))
    student = abreast.RecoverSATForTranslation.from_pretrained(tmp_path / "out")
    assert not student.config.segments["anchors"] and student.config.segments["rank"] == 0
    assert not torch.equal(student.embedding.weight, ran["teacher"].embedding.weight)
