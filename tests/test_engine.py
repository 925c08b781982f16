import logging
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from families import CONFIGS, random_sources, stock_model
from transformers import AutoTokenizer

from abreast import AbreastForTranslation
from abreast.engine import check, quantize
from abreast.engine.backend import OnnxBackend
from abreast.engine.cache import ModelCache
from abreast.engine.engine import load_engine
from abreast.engine.identity import identify
from abreast.engine.inference import Backends, load_model
from abreast.engine.precision import Precision, native_int8
from abreast.modeling.backend import TorchBackend, predict
from abreast.modeling.search import search
from abreast.modeling.search_settings import SearchSettings
from abreast.modeling.segments_setup import require_segments
from abreast.modeling.shortlist import Shortlist, direction_of
from abreast.tokenization.languages import LanguagePair

T5_SMALL = "google-t5/t5-small"


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ABREAST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def small(family="t5"):
    """A model, its greedy settings, and a stand-in for its language pair."""
    model = AbreastForTranslation.from_stock(stock_model(family))
    settings = SearchSettings((model.config.decoder_start_token_id,), (model.config.eos_token_id,), max_tokens=10)
    return model, settings, SimpleNamespace(start=settings.start, encode_sources=lambda _: random_sources(model.config))


def t5_small(language="de"):
    model, tokenizer = load_model(T5_SMALL), AutoTokenizer.from_pretrained(T5_SMALL)
    return model, LanguagePair(tokenizer, model.config, model.generation_config, "en", language)


def summary(found):
    return [[(one.tokens, one.score) for one in best] for best in found]


def random_shortlist(config):
    generator = np.random.default_rng(0)
    offsets = np.concatenate([[0], generator.integers(0, 3, config.vocab_size).cumsum()])
    return Shortlist(np.arange(24), offsets, generator.integers(24, config.output_size, offsets[-1]), [])


@pytest.mark.parametrize("family", CONFIGS)
def test_the_exported_graphs_compute_what_the_modules_do(family):
    model, greedy, _ = small(family)
    sources, engine = random_sources(model.config), OnnxBackend(model, Precision.FLOAT)
    beams = replace(greedy, start=(*greedy.start, 7), num_beams=3, num_return_sequences=2)
    rules = replace(beams, no_repeat_ngram_size=2, suppressed=(9, 10), renormalize=True)
    for settings in (greedy, beams, rules, replace(beams, shortlist=random_shortlist(model.config))):
        actual, expected = (summary(search(backend, sources, settings)) for backend in (engine, TorchBackend(model)))
        assert actual == [[(tokens, pytest.approx(score, abs=1e-3)) for tokens, score in best] for best in expected]


@pytest.mark.parametrize("family", CONFIGS)
def test_int8_stays_close_for_every_family(family):
    model, settings, _ = small(family)
    for precision in {native_int8(), Precision.INT8_REDUCED, Precision.INT8_BLOCKS}:
        assert 0 < check.divergence(OnnxBackend(model, precision), random_sources(model.config), settings) < 0.25


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("family", ["flan-t5", "marian"])
def test_a_shortlist_allows_each_sentence_only_its_own_tokens(family, beams):
    model, settings, _ = small(family)
    shortlist, sources = random_shortlist(model.config), random_sources(model.config)
    settings = replace(settings, num_beams=beams)
    found = search(TorchBackend(model), sources, replace(settings, shortlist=shortlist))
    for source, [best] in zip(sources, found, strict=True):
        forbidden = set(range(24, model.config.output_size)) - set(shortlist.extra_tokens(source).tolist())
        alone = replace(settings, suppressed=tuple(forbidden), renormalize=True)
        assert best.tokens == search(TorchBackend(model), [source], alone)[0][0].tokens
    assert any(token >= 24 for [best] in found for token in best.tokens)


@pytest.mark.parametrize(("beams", "segments"), [(1, 1), (3, 1), (1, 4), (1, 6)])
def test_on_t5_small_a_result_is_the_same_to_the_bit_in_any_batch(beams, segments):
    model, pair = t5_small()
    if segments > 1:
        require_segments(model, segments)
    engine = load_engine(model, pair, SearchSettings(pair.start, (1,), segments))
    assert engine.precision is native_int8()
    words, generator = " ".join(check.SENTENCES).split(), random.Random(0)
    sources = pair.encode_sources([" ".join(words[generator.randrange(30) :][:n]) for n in (1, 3, 7, 12, 20, 33, 5)])
    shortlist = Shortlist.bundled(model, direction_of(pair))
    assert shortlist is not None
    settings = SearchSettings(pair.start, (1,), segments, num_beams=beams, shortlist=shortlist)
    alone = [search(engine, [source], settings)[0] for source in sources]
    assert summary(search(engine.single_threaded(), sources, settings)) == summary(alone)


@pytest.mark.parametrize("language", ["de", "fr", "ro"])
def test_each_bundled_shortlist_has_what_t5_small_would_write(language):
    model, pair = t5_small(language)
    shortlist, sources = Shortlist.bundled(model, direction_of(pair)), pair.encode_sources(check.SENTENCES)
    found = search(load_engine(model, pair), sources, SearchSettings(pair.start, (1,)))
    for source, [best] in zip(sources, found, strict=True):
        assert set(best.tokens) <= {*shortlist.common, *shortlist.extra_tokens(source)}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_model_in_half_precision_lends_the_engine_its_embeddings(dtype):
    model, settings, _ = small("marian")
    sources = random_sources(model.config)
    found = search(OnnxBackend(model.to(dtype), Precision.FLOAT), sources, settings)
    expected = search(TorchBackend(model.float()), sources, settings)
    assert summary(found) == [[(best.tokens, pytest.approx(best.score, abs=1e-3))] for [best] in expected]


def test_bulk_work_unloads_the_shared_graphs_only_once():
    model, settings, _ = small()
    sources, engine = random_sources(model.config), OnnxBackend(model, Precision.FLOAT)
    engine.threads = engine._all_threads = 2
    loaded = []
    for backend in (engine, engine.single_threaded()) * 2:
        search(backend, sources, settings)
        loaded.append({key[-1] for key in engine._sessions})
    assert loaded == [{2}, {1}, {1, 2}, {1, 2}]


def test_a_model_that_int8_breaks_is_served_in_float(own_cache, caplog):
    model, settings, pair = small()
    with torch.no_grad():  # The same function in float, with one activation that swamps its row's scale.
        for layer in model.decoder.layers:
            layer.feed_forward.norm.weight[0] *= 1e4
            layer.feed_forward.expand.weight[:, 0] /= 1e4
    engine = load_engine(model, pair)
    assert engine.precision is Precision.FLOAT
    assert "strays" in caplog.text
    sources = random_sources(model.config)
    found = [[best.tokens for [best] in search(one, sources, settings)] for one in (engine, TorchBackend(model))]
    assert found[0] == found[1]


def test_a_large_channel_before_the_output_layer_does_not_swamp_the_rest(own_cache, monkeypatch):
    model, _, _ = small("flan-t5")
    with torch.no_grad():  # The same function in float.
        model.decoder.final_norm.weight[3] *= 100
        model.output.weight[:, 3] /= 100
        states = model.decoder.final_norm(torch.randn(1, 50, model.config.hidden_size))
        expected = predict(model, states, segmented=False).numpy()

    def error(cache):
        engine = OnnxBackend(model, native_int8(), ModelCache(cache))
        return np.abs(engine.run(predict, states.numpy(), segmented=False) - expected).mean()

    balanced = error("balanced")
    monkeypatch.setattr("abreast.engine.backend.output_balance", lambda _: np.ones(1, np.float32))
    assert balanced < error("plain") / 2


def test_the_int8_engine_of_t5_small_is_well_within_the_limit():
    model, pair = t5_small()
    sources, settings = pair.encode_sources(check.SENTENCES), SearchSettings(pair.start, (1,))
    assert check.divergence(load_engine(model, pair), sources, settings) < check.MAX_DIVERGENCE / 5


def test_the_engine_is_built_once_and_again_when_damaged(own_cache, caplog, monkeypatch):
    model, settings, pair = small()
    sources = random_sources(model.config)
    with caplog.at_level(logging.WARNING):
        expected = summary(search(load_engine(model, pair), sources, settings))
    assert "Building" in caplog.text

    with monkeypatch.context() as patch:
        patch.setattr("abreast.engine.export.export", None)
        assert summary(search(load_engine(model, pair), sources, settings)) == expected

    for file in own_cache.glob("*/*step*/weights.bin"):
        file.write_bytes(file.read_bytes()[::-1])
    next(own_cache.glob("*/*encode*/graph.onnx")).unlink()
    next(own_cache.glob("*/balance/*.npy")).write_bytes(b"")
    next(own_cache.glob("*/*predict*/manifest.json")).write_text("{")
    assert summary(search(load_engine(model, pair), sources, settings)) == expected


def test_a_failed_build_leaves_nothing_and_racing_builds_run_once(own_cache):
    def fail(folder):
        (folder / "half").write_text("written")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ModelCache("model").entry("graph", fail)
    assert [path for path in (own_cache / "model").iterdir() if path.is_dir()] == []

    builds = []

    def build(folder):
        builds.append((folder / "whole").write_text("written"))

    with ThreadPoolExecutor(6) as pool:
        entries = [*pool.map(lambda _: ModelCache("model").entry("graph", build), range(6))]
    assert len(builds) == 1
    assert {(entry / "whole").read_text() for entry in entries} == {"written"}


def test_a_cache_that_cannot_be_written_is_no_obstacle(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ABREAST_CACHE", str(tmp_path / "file" / "cache"))
    assert (ModelCache("model").entry("graph", lambda folder: (folder / "a").write_text("b")) / "a").read_text() == "b"
    assert "ABREAST_CACHE" in caplog.text


def test_the_identity_follows_the_weights_and_not_the_name(tmp_path):
    stock = stock_model("bart")
    stock.save_pretrained(tmp_path / "a")
    stock.save_pretrained(tmp_path / "b")
    first = identify(load_model(tmp_path / "a"))
    assert identify(load_model(tmp_path / "b")) == first

    stock.model.shared.weight.data[17, 3] += 1e-3
    stock.save_pretrained(tmp_path / "b")
    assert identify(load_model(tmp_path / "b")) != first

    trained = load_model(tmp_path / "a")
    with torch.no_grad():
        trained.embedding.weight[17, 3] += 1e-3
    assert identify(trained) != first

    given = AbreastForTranslation.from_pretrained(tmp_path / "a")
    before = identify(given)
    given.embedding.weight.data[17, 3] += 1e-3
    assert identify(given) != before


def test_training_a_model_renews_its_engine():
    model, _, pair = small()
    backends = Backends(model)
    first = backends.get(pair)
    assert backends.get(pair) is first
    with torch.no_grad():
        model.decoder.final_norm.weight.mul_(1.1)
    assert backends.get(pair).cache.folder != first.cache.folder


def test_reduced_weights_cannot_overflow_sixteen_bits():
    matrix, _ = quantize.quantize_weight(np.random.default_rng(0).normal(size=(8, 64)), Precision.INT8_REDUCED)
    assert 2 * 255 * int(np.abs(matrix).max()) < 2**15
