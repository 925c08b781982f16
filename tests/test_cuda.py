"""Checks that need a GPU: `pytest --cuda tests/test_cuda.py`."""

import copy

import numpy as np
import pytest
import torch
from families import CONFIGS, padded, random_sources, stock_model
from test_composition import PARTS, rising_rows, train_in_turn, with_parts
from transformers import pipeline

import abreast
from abreast.engine.inference import half_precision
from abreast_launcher import main

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU and --cuda")

T5_SMALL, GERMAN = "google-t5/t5-small", {"src_lang": "en", "tgt_lang": "de"}
SOURCE, TARGET = "The house is small.", "Das Haus ist klein."
LONG = "The committee met on Monday in Berlin, and it decided that the new bridge will be opened in the spring."


def sources_for(model):
    inputs = padded(random_sources(model.config), model.config.pad_token_id)
    return {name: rows.to(model.device) for name, rows in inputs.items()}


@pytest.mark.parametrize("family", CONFIGS)
@pytest.mark.parametrize("beams", [1, 3])
def test_generate_matches_the_stock_class(family, beams):
    stock = stock_model(family).cuda()
    ours, options = abreast.AbreastForTranslation.from_stock(stock), {"num_beams": beams, "max_new_tokens": 12}
    found = ours.generate(**sources_for(stock), **options)
    assert found.is_cuda
    assert found.tolist() == stock.generate(**sources_for(stock), **options).tolist()


@pytest.mark.parametrize("family", CONFIGS)
def test_segments_and_domains_give_what_they_give_on_the_cpu(family):
    on_cpu = with_parts(family, PARTS)
    options = {"domain": ["law", "it", None, "it"], "num_segments": 2, "first_tokens": [7, 9], "max_new_tokens": 6}
    wanted, found = (
        model.generate(**sources_for(model), **options) for model in (on_cpu, copy.deepcopy(on_cpu).cuda())
    )
    assert found.tolist() == wanted.tolist()


@pytest.mark.parametrize("family", CONFIGS)
@torch.no_grad()
def test_half_precision_stays_near_float(family):
    model = abreast.AbreastForTranslation.from_stock(stock_model(family)).cuda()
    inputs = sources_for(model) | {"labels": torch.arange(4, 28, device="cuda").view(4, 6)}
    wanted = model(**inputs).logits
    found = model.to(half_precision(model))(**inputs).logits
    assert (found - wanted).norm() < 0.1 * wanted.norm()


def test_the_pipeline_takes_the_gpu_in_half_precision_with_every_feature():
    translate = pipeline("translation", model=T5_SMALL, **GERMAN)
    assert (translate.model.device.type, translate.model.dtype) == ("cuda", torch.bfloat16)
    for options in ({}, {"num_beams": 4}, {"shortlist": True}, {"do_sample": True, "top_k": 1}):
        assert translate(SOURCE, **options) == [{"translation_text": TARGET}]
    for segments in (2, 8):
        [result] = translate(LONG, num_segments=segments)
        assert all(word in result["translation_text"] for word in ("Montag", "Berlin", "Brücke"))
    [result] = translate("The <b>house</b> is small.", format="html", return_alignment=True)
    assert result["translation_text"] == "Das <b>Haus</b> ist klein."
    assert ([7, 12], [7, 11]) in [(link["source"], link["target"]) for link in result["alignment"]]


def test_asking_for_the_engine_keeps_the_model_on_the_cpu():
    translate = pipeline("translation", model=T5_SMALL, engine="onnx", **GERMAN)
    assert translate.model.device.type == "cpu"
    assert translate(SOURCE) == [{"translation_text": TARGET}]


@pytest.mark.parametrize("method", ["head", "attention", "pd", "embedding", "pmi"])
def test_the_aligner_gives_the_cpus_links(method):
    on_gpu, on_cpu = (
        abreast.Aligner.from_pretrained(T5_SMALL, **GERMAN, engine="torch", device=device) for device in (None, "cpu")
    )
    assert on_gpu.model.device.type == "cuda"
    [found], [wanted] = (aligner.align(SOURCE, TARGET, method) for aligner in (on_gpu, on_cpu))
    assert found.to_pharaoh() == wanted.to_pharaoh() != ""


def test_the_command_translates(tmp_path, capsys):
    (tmp_path / "lines.txt").write_text(SOURCE)
    main(["translate", "--src-lang", "en", "--tgt-lang", "de", "--device", "cuda", str(tmp_path / "lines.txt")])
    assert capsys.readouterr().out.strip() == TARGET


def test_the_three_trainers_learn_in_bfloat16(tmp_path):
    train_in_turn(tmp_path, use_cpu=False, auto_bf16=True)
    translate, rows = pipeline("translation", model=str(tmp_path / "Alignment")), rising_rows(30, seed=1)
    translate.model.config.segments["cut_price"] = 1.0
    sources, domains = ([row[name] for row in rows] for name in ("source", "domain"))
    found = translate.translator.request(num_segments=4)(sources, align=True, domains=domains)
    assert np.mean([best.text == row["target"] for [best], row in zip(found, rows, strict=True)]) >= 0.8
    assert np.mean([link.source == link.target for [best] in found for link in best.links]) >= 0.9
