"""AlignmentTrainer and `abreast train align`, on the toy language of letters."""

import json

import numpy as np
import pytest
import torch
from toy import QUIET, letter_rows, letter_tokenizer, toy_model

import abreast
from abreast.alignment.pharaoh import format_links, parse_links
from abreast.metrics.aer import alignment_scores
from abreast_launcher import main


@pytest.fixture(scope="module")
def tokenizer():
    return letter_tokenizer()


HELD_OUT = letter_rows(40, seed=1)


def new_model():
    return abreast.AbreastForTranslation(toy_model(vocab_size=27).config)


def make_trainer(model, tokenizer, folder, rows, head=None, **settings):
    args = abreast.AlignmentTrainingArguments(str(folder), **QUIET | {"engine": "torch"} | settings)
    return abreast.AlignmentTrainer(model, args, None, rows, HELD_OUT, tokenizer, head=head)


def held_out_aer(aligner, **options):
    results = aligner.align([row["source"] for row in HELD_OUT], [row["target"] for row in HELD_OUT], **options)
    gold = [parse_links(format_links(row["links"])) for row in HELD_OUT]
    return alignment_scores([result.links for result in results], gold)["aer"]


@pytest.fixture(scope="module")
def translator(tokenizer, tmp_path_factory):
    """The folder of a toy translator, trained with Marian's guided alignment."""
    folder = tmp_path_factory.mktemp("translator")
    settings = {"kind": "guided", "max_steps": 250, "learning_rate": 5e-3, "alignment_weight": 0.5}
    make_trainer(trained := new_model(), tokenizer, folder, letter_rows(2000), **settings).train()
    trained.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_guided_training_teaches_translation_and_its_head(translator, tokenizer):
    aligner = abreast.Aligner.from_pretrained(translator, engine="torch")
    assert aligner.model.config.supervised_attention == {"layer": 1, "head": 0, "full_context": False}
    assert held_out_aer(aligner) < 5
    assert held_out_aer(aligner) == held_out_aer(aligner, layers=1, heads=0, shifted=False)
    inputs = tokenizer([row["source"] for row in HELD_OUT], padding=True, return_tensors="pt")
    texts = tokenizer.batch_decode(aligner.model.generate(**inputs, max_new_tokens=9), skip_special_tokens=True)
    assert np.mean([text == row["target"] for text, row in zip(texts, HELD_OUT, strict=True)]) > 0.8


def test_joint_training_with_full_context_lowers_the_supervised_heads_aer(tokenizer, tmp_path):
    aer = {}
    for weight in (0.0, 0.5):
        settings = {"kind": "joint", "max_steps": 100, "learning_rate": 5e-3, "alignment_weight": weight}
        trainer = make_trainer(new_model(), tokenizer, tmp_path, letter_rows(800), **settings)
        trainer.train()
        aer[weight] = trainer.evaluate()["eval_aer"]
    assert aer[0.5] < min(15, aer[0.0] / 2)


@pytest.mark.parametrize("kind", ["head", "eam"])
def test_a_head_learns_on_a_frozen_translator_and_loads_every_way(kind, translator, tokenizer, tmp_path):
    model = abreast.AbreastForTranslation.from_pretrained(translator)
    model.config.base_model = str(translator)
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    trainer = make_trainer(model, tokenizer, tmp_path, letter_rows(400), kind=kind, max_steps=80)
    trainer.train()
    trainer.save_model()
    assert trainer.evaluate()["eval_aer"] < 5
    assert all(torch.equal(weight, model.state_dict()[name]) for name, weight in before.items())

    pair, alone = ("a b c", "O N M"), tmp_path / "alignment-head"
    expected = abreast.Aligner(model, tokenizer, engine="torch").align(*pair, kind)
    for name, head in ((tmp_path, None), (alone, None), (translator, alone)):
        assert abreast.Aligner.from_pretrained(name, head=head, engine="torch").align(*pair) == expected
    assert held_out_aer(abreast.Aligner.from_pretrained(tmp_path)) < 5
    with pytest.raises(ValueError, match="was trained on"):
        abreast.Aligner(abreast.AbreastForTranslation(toy_model(decoder_heads=2).config), tokenizer, head=alone)


def test_several_aligners_vote(tokenizer, tmp_path):
    rows = [{"source": "a b", "target": ["N", "M"], "links": ["0-1 1-0", "0-1 1p1"]}]
    trainer = make_trainer(new_model(), tokenizer, tmp_path, rows)
    assert trainer.data_collator([trainer.train_dataset[0]])["links"].tolist() == [[[0, 0.5], [1, 0.25]]]


def test_a_link_out_of_range_names_its_row(tokenizer, tmp_path):
    with pytest.raises(ValueError, match="Row 3 has the link 1-1"):
        make_trainer(
            new_model(), tokenizer, tmp_path, [*letter_rows(2), {"source": "a", "target": "M", "links": "1-1"}]
        )


@pytest.mark.parametrize("labelled", [True, False])
def test_the_command_trains_from_links_or_from_text_alone(labelled, translator, tmp_path):
    def write(name, lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        return str(tmp_path / name)

    rows = [{"source": "", "target": "", "links": []}, *letter_rows(400)]
    flags = ["--model", str(translator), "--output-dir", str(tmp_path / "out"), "--max_steps", "80"]
    flags += ["--train-file", write("source", [row["source"] for row in rows])]
    flags += ["--target-file", write("target", [row["target"] for row in rows])]
    flags += ["--eval-file", write("dev", [f"{row['source']} ||| {row['target']}" for row in HELD_OUT])]
    flags += ["--eval-links-file", write("gold", [format_links(row["links"]) for row in HELD_OUT])]
    if labelled:
        flags += ["--links-file", write("links", [format_links(row["links"]) for row in rows])]
    assert main(["train", "align", *flags]) == 0
    assert json.loads((tmp_path / "out/eval_results.json").read_text())["eval_aer"] < (5 if labelled else 25)
    assert abreast.Aligner.from_pretrained(tmp_path / "out").model.alignment_head is not None


def test_parallel_files_of_different_lengths_stop_the_command(tmp_path, capsys):
    (tmp_path / "source").write_text("a\nb\nc\n")
    (tmp_path / "target").write_text("M\nN\n")
    files = ["--train-file", str(tmp_path / "source"), "--target-file", str(tmp_path / "target")]
    assert main(["train", "align", *files, "--output-dir", str(tmp_path / "out")]) == 1
    assert "has 3 and" in capsys.readouterr().err
