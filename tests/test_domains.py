"""Domains in the model, on the engine and in the pipeline."""

from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from families import CONFIGS, padded, random_sources, stock_model
from toy import disturb_domains
from transformers import AutoModelForSeq2SeqLM, pipeline

import abreast
from abreast.engine.backend import OnnxBackend
from abreast.engine.precision import Precision, native_int8
from abreast.metrics.domain_pictures import bleu_grid, state_maps
from abreast.modeling.backend import TorchBackend
from abreast.modeling.domains_setup import note_languages
from abreast.modeling.routing import Router, count_tokens
from abreast.modeling.search import search
from abreast.modeling.search_settings import SearchSettings

DTN = abreast.DTNForMultiDomainTranslation
NAMES = ["law", "it", None, "law"]


def tiny(family="t5", disturbed=True):
    model = DTN.from_stock(stock_model(family))
    for name in ("law", "it"):
        model.add_domain(name)
    return disturb_domains(model) if disturbed else model


def generate(model, sources, **options):
    rows = model.generate(**padded(sources, model.config.pad_token_id), max_new_tokens=10, **options).tolist()
    return [[token for token in row if token != model.config.pad_token_id] for row in rows]


@pytest.mark.parametrize("family", CONFIGS)
@torch.no_grad()
def test_a_new_domain_is_the_identity(family):
    model = tiny(family, disturbed=False)
    batch = padded(random_sources(model.config), model.config.pad_token_id)
    labels = batch["input_ids"][:, :4].contiguous()
    assert torch.equal(model(**batch, labels=labels, domain=NAMES).logits, model(**batch, labels=labels).logits)


def test_a_domain_of_a_new_model_is_the_identity():
    sizes = {"vocab_size": 20, "hidden_size": 16, "encoder_layers": 1, "decoder_layers": 1}
    model, ids = DTN(abreast.AbreastConfig(**sizes, domains=["a"])).eval(), torch.tensor([[3, 4, 1]])
    assert torch.equal(model(ids, labels=ids, domain="a").logits, model(ids, labels=ids).logits)


@pytest.mark.parametrize("family", ["t5", "flan-t5", "marian", "m2m100"])
@pytest.mark.parametrize("beams", [1, 4])
def test_a_mixed_batch_equals_separate_calls(family, beams):
    model = tiny(family)
    sources = random_sources(model.config)
    mixed = generate(model, sources, domain=NAMES, num_beams=beams)
    assert mixed == [
        generate(model, [s], domain=name, num_beams=beams)[0] for s, name in zip(sources, NAMES, strict=True)
    ]
    assert mixed != generate(model, sources, num_beams=beams)

    settings = SearchSettings.from_generation_config(model.generation_config)
    settings = SearchSettings(settings.start, settings.ends, num_beams=beams, max_tokens=10)
    indices = [0, 1, -1, 0]
    in_torch = search(TorchBackend(model), sources, settings, indices)
    exact = search(OnnxBackend(model, Precision.FLOAT), sources, settings, indices)
    assert [best.tokens for [best] in exact] == [best.tokens for [best] in in_torch]
    engine = OnnxBackend(model, native_int8())
    alone = [search(engine, [source], settings, [index])[0] for source, index in zip(sources, indices, strict=True)]
    assert search(engine, sources, settings, indices) == alone
    assert sum(key[0].__name__ == "step" for key in engine._sessions) == 1


def test_our_search_equals_generate():
    model = tiny()
    sources, settings = random_sources(model.config), SearchSettings((0,), (1,), max_tokens=10)
    found = search(TorchBackend(model), sources, settings, [0, 1, -1, 0])
    expected = [[token for token in row if token != 1] for row in generate(model, sources, domain=NAMES)]
    assert [[token for token in best.tokens if token] for [best] in found] == expected


def test_saving_and_add_ons(tmp_path):
    model = tiny()
    sources = random_sources(model.config)
    model.save_pretrained(tmp_path / "whole")
    loaded = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "whole")
    assert type(loaded) is DTN and generate(loaded, sources, domain=NAMES) == generate(model, sources, domain=NAMES)

    grown = DTN.from_pretrained(tmp_path / "whole", domains=["IT", "chat"])
    assert grown.config.domains == ["law", "it", "chat"]
    assert generate(grown, sources, domain=NAMES) == generate(model, sources, domain=NAMES)

    model.save_domain("it", tmp_path / "it.safetensors")
    stock_model("t5").save_pretrained(tmp_path / "base")
    added = DTN.from_pretrained(tmp_path / "base", addons=tmp_path / "it.safetensors")
    assert generate(added, sources, domain="it") == generate(model, sources, domain="it")
    with pytest.raises(ValueError, match="already"):
        added.load_domain(tmp_path / "it.safetensors")
    assert added.load_domain(tmp_path / "it.safetensors", "software") == "software"
    with pytest.raises(ValueError, match="other weights"):
        tiny("flan-t5").load_domain(tmp_path / "it.safetensors", "software")


def test_bad_names():
    model = tiny()
    sources = random_sources(model.config)
    with pytest.raises(ValueError, match="Unknown domain 'medcal'.*law, it"):
        generate(model, sources, domain="medcal")
    with pytest.raises(ValueError, match="2 names for 4"):
        generate(model, sources, domain=["law", "it"])
    with pytest.raises(ValueError, match="no domains"):
        generate(DTN.from_stock(stock_model("t5")), sources, domain="auto")
    for domains, cause in (
        ("law", "list"),
        (["a", "A "], "twice"),
        (["Auto"], "auto"),
        ([*map(str, range(300))], "256"),
    ):
        with pytest.raises(ValueError, match=cause):
            DTN.from_pretrained("never-opened", domains=domains)


@pytest.mark.parametrize("seed", range(5))
def test_the_router_finds_a_domain_or_none(seed):
    random = np.random.default_rng(seed)

    def text(first, count=1):
        return [[1, *(first + random.integers(0, 30, 6)), *random.integers(2, 10, 4)] for _ in range(count)]

    router = Router(np.stack([*(count_tokens(text(first, 200), [1], 500) for first in (10, 40)), np.zeros(500)]))
    assert [router.choose(text(first)[0]) for first in (10, 40, 300)] == [0, 1, None]
    assert router.choose([1]) is None and router.choose([]) is None
    assert router.choose(text(10)[0], excluded=[0]) is None


def test_pictures_keep_names_as_text():
    names = ["<b>&", "法律"]
    vectors = np.random.default_rng(0).normal(size=(2, 6, 4))
    for picture in (bleu_grid({name: dict.fromkeys(names, 1.0) for name in names}), state_maps(*vectors, names * 3)):
        assert set(names) <= {node.text for node in ElementTree.fromstring(picture)}


@pytest.fixture(scope="module")
def translate():
    model = DTN.from_pretrained("google-t5/t5-small", domains=["biology", "prison", "office"])
    translate = pipeline("translation", model=disturb_domains(model, 0.02), tokenizer="google-t5/t5-small")
    texts = "The cell divides, and its membrane grows.", "The guard locks the prisoner in his cell.", "Sum the column."
    for domain, text in zip(model.domains, texts, strict=True):
        tokens = translate.tokenizer([text] * 20).input_ids
        domain.token_counts.copy_(torch.from_numpy(count_tokens(tokens, [1], model.config.vocab_size)))
    note_languages(model, model.config.domains, ["en", "de"])
    return pipeline("translation", model=model, tokenizer=translate.tokenizer, return_scores=True)


def test_one_text_in_three_domains_with_beams(translate):
    names, text = ["biology", "prison", "office"], "The cell is empty."
    together = translate([text] * 3, domain=names, num_beams=4)
    assert together == [translate(text, domain=name, num_beams=4)[0] for name in names]
    assert len({result["score"] for result in together}) == 3
    assert [best for [best] in translate(iter([text] * 3), domain=names, num_beams=4)] == together


def test_auto_reports_its_choice(translate):
    texts = ["<p>Its <b>membrane</b> grows.</p>", "The guard locks the prisoner in.", "Owls hunt mice at night.", ""]
    found, names = translate(texts, domain="auto", format="html"), ["biology", "prison", None, None]
    assert [result.pop("domain") for result in found] == names
    assert found == translate(texts, domain=names, format="html")
    ids = translate.tokenizer(texts[1:3], padding=True, return_tensors="pt")
    output = translate.model.generate(**ids, domain="auto", max_new_tokens=2, return_dict_in_generate=True)
    assert output.domains == names[1:3]


def test_domains_combine_with_the_bundled_segments_and_head(translate):
    text = "The <b>guard</b> opens the door in the morning, and he closes all the windows in the evening."
    [result] = translate(text, num_segments=4, domain="prison", return_alignment=True, format="html")
    assert "Fenster" in result["translation_text"] and "<b>" in result["translation_text"] and result["alignment"]
    assert result["score"] != translate(text, num_segments=4, format="html")[0]["score"]


def test_eight_threads_with_different_domains(translate):
    names = ["biology", "prison", None, "auto"] * 2

    def work(name):
        return translate("The guard locks the cell.", domain=name)

    with ThreadPoolExecutor(8) as pool:
        assert [*pool.map(work, names)] == [*map(work, names)]


def test_the_pipeline_refuses_what_it_cannot_honour(translate):
    for texts in ("Hello.", ""):
        with pytest.raises(ValueError, match="biology, prison, office"):
            translate(texts, domain="medcal")
    with pytest.raises(ValueError, match="1 names for 2"):
        translate(["a", "b"], domain=["prison"])
    with pytest.raises(ValueError, match="trained for en to de"):
        translate("Hello.", domain="prison", src_lang="en", tgt_lang="fr")
    assert translate("The guard locks the cell.", domain="auto", src_lang="en", tgt_lang="fr")[0]["domain"] is None
