"""Domains, segments and an alignment head in one model."""

import json
import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from families import CONFIGS, padded, random_sources, stock_model
from huggingface_hub import ModelCard
from safetensors.torch import load_file, save_file
from toy import LETTERS, NAMES, QUIET, disturb_domains, letter_tokenizer, toy_model
from transformers import AutoModelForSeq2SeqLM, pipeline

import abreast
from abreast.modeling.domains_setup import set_classifiers
from abreast.modeling.search_settings import SearchSettings
from abreast.modeling.segments import SegmentSettings
from abreast.modeling.segments_setup import add_segments

PARTS = ("domains", "segments", "head")
COMBINATIONS = [parts for size in range(4) for parts in combinations(PARTS, size)]


def with_parts(family, parts):
    model = abreast.DTNForMultiDomainTranslation.from_stock(stock_model(family))
    if "domains" in parts:
        model.add_domain("law")
        model.add_domain("it")
        set_classifiers(disturb_domains(model), ["law", "it"], seed=0)
    if "segments" in parts:
        start = SearchSettings.from_generation_config(model.generation_config).start
        settings = SegmentSettings(3, rank=2, trained=True, source_tail=[model.config.eos_token_id])
        add_segments(model, replace(settings, start=list(start)))
    if "head" in parts:
        model.set_alignment_head(abreast.AlignmentHead.for_translator(model))
    return model


def outputs(model, parts):
    options = {"domain": ["law", "it", None, "it"]} if "domains" in parts else {}
    options |= {"num_segments": 2, "first_tokens": [7, 9]} if "segments" in parts else {}
    sources = padded(random_sources(model.config), model.config.pad_token_id)
    return model.generate(**sources, max_new_tokens=6, **options).tolist()


@pytest.mark.parametrize("family", CONFIGS)
@pytest.mark.parametrize("parts", COMBINATIONS, ids="+".join)
def test_every_combination_is_saved_and_loaded_whole(family, parts, tmp_path):
    model = with_parts(family, parts)
    model.save_pretrained(tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.suffix not in (".json", ".py")] == ["model.safetensors"]
    loaded = AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)
    assert outputs(loaded, parts) == outputs(model, parts)


@pytest.mark.parametrize("part", ["domains.1.adapter", "domains.0.token_counts", "segments.", "alignment_head."])
def test_a_missing_part_is_an_error(part, tmp_path):
    with_parts("t5", PARTS).save_pretrained(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    save_file({name: weights[name] for name in weights if not name.startswith(part)}, tmp_path / "model.safetensors")
    with pytest.raises(OSError, match="lacks"):
        AutoModelForSeq2SeqLM.from_pretrained(tmp_path)


def rising_rows(count, seed=0):
    """The letters keep their order, and the domain decides which capital each becomes. An "o" makes them words."""
    random, rows = np.random.default_rng(seed), []
    for row in range(count):
        picked, (domain, shift) = np.sort(random.permutation(12)[:8]), (("law", 0), ("it", 5))[row % 2]
        source = " ".join(f"{LETTERS[i]}o" for i in picked)
        target = " ".join(f"{NAMES[(i + shift) % 12]}o" for i in picked)
        rows.append({"source": source, "target": target, "domain": domain, "links": [(i, i) for i in range(8)]})
    return rows


def train_in_turn(folder, **hardware):
    """Each trainer loads what the one before it saved."""
    tokenizer, rows = letter_tokenizer("o"), rising_rows(1600)
    model = abreast.DTNForMultiDomainTranslation(toy_model(vocab_size=len(tokenizer)).config)
    ids = [
        row | {"input_ids": tokenizer(row["source"]).input_ids, "labels": tokenizer(row["target"]).input_ids}
        for row in rows
    ]
    stages = {
        "DTN": (rows, {"max_steps": 350, "learning_rate": 5e-3}),
        "RecoverSAT": (ids, {"max_steps": 300, "learning_rate": 1e-2, "train_base": False, "max_segments": 4}),
        "Alignment": (rows[:400], {"max_steps": 60, "engine": "torch"}),
    }
    for method, (data, settings) in stages.items():
        arguments = getattr(abreast, f"{method}TrainingArguments")
        args = arguments(str(folder / method), **QUIET | hardware, per_device_train_batch_size=16, **settings)
        trainer = getattr(abreast, f"{method}Trainer")(model, args, None, data, data[:16], tokenizer)
        trainer.train()
        trainer.evaluate()
        trainer.save_model()
        trainer.create_model_card(model_name=str(folder / method), license="mit", dataset="letters")
        model = AutoModelForSeq2SeqLM.from_pretrained(folder / method)
    return folder


@pytest.fixture(scope="module")
def trained_in_turn(tmp_path_factory):
    return train_in_turn(tmp_path_factory.mktemp("in-turn"))


def test_three_trainers_in_turn_give_one_model_that_does_it_all(trained_in_turn):
    translate = pipeline("translation", model=str(trained_in_turn / "Alignment"), engine="onnx")
    translate.model.config.segments["cut_price"] = 1.0
    rows = rising_rows(30, seed=1)
    sources, wanted = (
        [f"{row[side][:6]}<b>{row[side][6:11]}</b>{row[side][11:]}" for row in rows] for side in ("source", "target")
    )
    domains = [row["domain"] for row in rows]
    request = translate.translator.request(num_segments=4)
    found = request([row["source"] for row in rows], align=True, domains=domains)
    assert np.mean([best.text == row["target"] for [best], row in zip(found, rows, strict=True)]) >= 0.8
    assert np.mean([link.source == link.target for [best] in found for link in best.links]) >= 0.9
    ids = translate.tokenizer([row["source"] for row in rows], return_tensors="pt")
    written = translate.model.generate(**ids, domain=domains, num_segments=4, return_segments=True, max_new_tokens=20)
    assert np.mean([len(segments or ()) > 1 for segments in written.segments]) >= 0.8
    results = translate(sources, num_segments=4, domain=domains, return_alignment=True, format="html")
    assert np.mean([result["translation_text"] == text for result, text in zip(results, wanted, strict=True)]) >= 0.7


@pytest.mark.parametrize("method", ["DTN", "RecoverSAT", "Alignment"])
def test_each_trainers_card_is_valid_and_its_example_runs(method, trained_in_turn, capsys):
    card = ModelCard.load(trained_in_turn / method / "README.md")
    assert (card.data.license, card.data.pipeline_tag) == ("mit", "translation")
    assert "loss" in {result.metric_type for result in card.data.eval_results}
    assert all(text in card.text for text in ("law, it", "letters", "learning_rate", "## Limits"))
    exec(re.search("```python(.*?)```", card.text, re.DOTALL)[1], {})
    assert "translation_text" in capsys.readouterr().out
    assert json.loads((trained_in_turn / method / "config.json").read_text())["format_version"] == 2
