"""Segmented decoding, on random models of every family."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from families import CONFIGS, padded, random_sources, stock_model
from transformers import AutoModelForSeq2SeqLM, GenerationConfig

import abreast
from abreast.modeling import addons, guard
from abreast.modeling.backend import TorchBackend
from abreast.modeling.decoding import Segment
from abreast.modeling.domains_setup import add_domains
from abreast.modeling.packing import Packing, pack, spread
from abreast.modeling.search import search
from abreast.modeling.search_settings import SearchSettings
from abreast.modeling.segments import SegmentSettings
from abreast.modeling.segments_setup import add_segments, is_segment_weight
from abreast.trainers.packing import Packed
from abreast.trainers.splitting import Lanes


def segmented_model(family="t5", anchors=True, language=None):
    """Its segments' weights are random, and they end at different steps."""
    model = abreast.RecoverSATForTranslation.from_stock(stock_model(family))
    model.generation_config.forced_bos_token_id = language
    start = SearchSettings.from_generation_config(model.generation_config).start
    tail = [model.config.eos_token_id]
    add_segments(model, SegmentSettings(5, anchors, 4, 1.0, trained=True, start=list(start), source_tail=tail))
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if is_segment_weight(name):
                weight.add_(torch.randn_like(weight) * (0.02 if "scorer" in name else 0.2))
        model.segments.end_bias.add_(2.5)
    return model


def batch_for(model, **options):
    return padded(random_sources(model.config, **options), model.config.pad_token_id)


def settings_for(model, num_segments, **options):
    return replace(SearchSettings.from_generation_config(model.generation_config, num_segments), **options)


@pytest.mark.parametrize("anchors", [True, False])
@pytest.mark.parametrize(("family", "language"), [*((family, None) for family in CONFIGS), ("m2m100", 7)])
def test_cached_decoding_equals_the_training_pass(family, language, anchors):
    model = segmented_model(family, anchors, language)
    sources = random_sources(model.config, (9, 21, 13))
    found = [best.segments for [best] in search(TorchBackend(model), sources, settings_for(model, 4, guard=False))]
    assert all(len(segments) > 1 for segments in found)

    rows, targets = [], []
    for segments in found:
        # A capped segment's last token was chosen, and never read.
        read = [segment.tokens[: len(segment.scores) - 1] for segment in segments]
        stops = np.cumsum([0, *map(len, read)])
        edges = np.array([segments[0].span[0], *(segment.span[1] for segment in segments)]) if anchors else None
        rows.append(Lanes([*map(range, stops[:-1], stops[1:], strict=True)], edges))
        targets.append(np.array(sum(read, []), np.int64))
    batch, packed = padded(sources, model.config.pad_token_id), Packed.of(model, rows, targets)
    with torch.no_grad():
        source = model.encode_source(**batch)
        states = packed.decode(model, source, source, batch["attention_mask"].bool().numpy())
        best = model.project(states, segmented=True).log_softmax(-1).max(-1).values
    for row, segments in enumerate(found):
        decoded = [score for segment in segments for score in segment.scores]
        np.testing.assert_allclose(best[row][packed.labels[row] != -100], decoded, atol=2e-4)


@pytest.mark.parametrize("family", ["t5", "marian"])
def test_one_segment_is_exactly_the_base(family):
    model, stock = segmented_model(family), stock_model(family)
    base, batch = abreast.AbreastForTranslation.from_stock(stock), batch_for(model)
    assert torch.equal(
        model(**batch, labels=batch["input_ids"]).logits, base(**batch, labels=batch["input_ids"]).logits
    )
    assert torch.equal(model.generate(**batch, max_new_tokens=9), stock.generate(**batch, max_new_tokens=9))


@pytest.mark.parametrize("anchors", [True, False])
@pytest.mark.parametrize("guarded", [True, False])
def test_a_sentence_ignores_its_batch_mates(anchors, guarded):
    model = segmented_model("marian", anchors)
    sources, settings = random_sources(model.config, (9, 2, 21, 13, 4, 15, 17)), settings_for(model, 3, guard=guarded)
    together = search(TorchBackend(model), sources, settings)
    alone = [search(TorchBackend(model), [source], settings)[0] for source in sources]
    assert [best.tokens for [best] in together] == [best.tokens for [best] in alone]
    assert together[1][0].segments is None  # One word is never cut.


def test_regrouped_sentences_fill_batches_and_keep_their_results_and_domains():
    model, rows = segmented_model(), []
    add_domains(model, ["law", "it"])
    for domain in model.domains:
        torch.nn.init.normal_(domain.transformation.feed_forward.output.weight)
    sources, domains = random_sources(model.config, (9, 2, 21, 13, 2, 15, 17, 2, 20)), [0, 1, -1] * 3
    settings = settings_for(model, 2, guard=False)
    at_once = search(TorchBackend(model), sources, settings, domains)

    model.decoder.layers[0].cross_attention.key.register_forward_pre_hook(lambda _, given: rows.append(len(given[0])))
    in_threes = search(TorchBackend(model), sources, replace(settings, batch_size=3), domains)
    assert [best.tokens for [best] in in_threes] == [best.tokens for [best] in at_once]
    assert rows == [3, 3, 3]


@pytest.mark.parametrize("seed", range(10))
def test_packing_keeps_each_real_token_and_no_other(seed):
    random = np.random.default_rng(seed)
    mask = random.random(random.integers(1, 7, 2)) < 0.6
    mask[-1, -1] = True
    states, packing = torch.randn(*mask.shape, 3), Packing.of(mask)
    packed = pack(states, packing)
    assert torch.equal(packed[:, 0], states[mask]) and packing.rows.tolist() == mask.nonzero()[0].tolist()
    assert torch.equal(spread(packed, packing)[mask], states[mask])


def test_a_finished_segment_leaves_the_step():
    model, stepped = segmented_model(), []
    model.decoder.layers[0].feed_forward.register_forward_pre_hook(lambda _, inputs: stepped.append(len(inputs[0])))
    found = search(TorchBackend(model), random_sources(model.config, (9, 21, 13)), settings_for(model, 4, guard=False))
    lengths = [[len(segment.scores) for segment in best.segments] for [best] in found]
    assert sum(stepped) == sum(map(sum, lengths)) < sum(len(lanes) * max(lanes) for lanes in lengths)


def test_generate_returns_padded_ids_and_segments():
    model = segmented_model()
    model.generation_config.max_new_tokens = 200
    config, batch = model.config, batch_for(model, lengths=(9, 21))
    result = model.generate(**batch, num_segments=3, first_tokens=[None, 7, 8], return_segments=True)
    assert torch.equal(result.sequences, model.generate(**batch, num_segments=3, first_tokens=[None, 7, 8]))
    for row, segments in zip(result.sequences.tolist(), result.segments, strict=True):
        assert [segment.tokens[0] for segment in segments[1:]] == [7, 8]
        kept = [token for segment in segments if not segment.deleted for token in segment.tokens]
        wanted = [config.decoder_start_token_id, *kept]
        wanted += [] if any(segment.capped for segment in segments) else [config.eos_token_id]
        assert row == wanted + [config.pad_token_id] * (len(row) - len(wanted))
    assert model.generate(**batch, num_segments=3, max_new_tokens=3).shape[1] <= 4


def test_a_runaway_is_redone_left_to_right():
    model = segmented_model()
    model.segments.end_bias.data.fill_(-100)
    model.generation_config.suppress_tokens = [model.config.eos_token_id]
    batch = batch_for(model, lengths=(9,))
    result = model.generate(**batch, num_segments=2, max_new_tokens=12, return_segments=True)
    assert result.guard == ["redone"]
    assert torch.equal(result.sequences, model.generate(**batch, max_new_tokens=12))


def segments_of(*token_lists):
    return [Segment(list(tokens), []) for tokens in token_lists]


def test_the_guard_repairs_a_doubled_phrase_but_keeps_real_repetition():
    doubled = segments_of([1, 2, 3, 4], [3, 4, 5])
    assert guard.join(doubled, [9, 8, 7, 6], repair=True) == ([1, 2, 3, 4, 5], True)
    assert guard.join(doubled, [9, 8, 7, 8, 7], repair=True) == ([1, 2, 3, 4, 3, 4, 5], False)
    assert guard.join(segments_of([1, 2], [2, 3]), [9, 8], repair=True) == ([1, 2, 2, 3], False)


def test_the_guard_notices_a_lost_phrase():
    assert not guard.is_doubtful(segments_of(range(11), range(9)), [10, 10])
    assert guard.is_doubtful(segments_of(range(11), range(1)), [10, 10])
    assert guard.is_doubtful(segments_of([], range(9)), [2, 10])
    assert not guard.is_doubtful(segments_of([], range(9)), None)
    covered, lost = segments_of(range(20), range(2)), segments_of(range(8), range(2))
    covered[1].deleted = lost[1].deleted = True
    assert not guard.is_doubtful(covered, [10, 10])
    assert guard.is_doubtful(lost, [10, 10])


def test_the_guard_undoes_a_wrong_deletion_if_the_redo_stops_early():
    segments = segments_of(range(30), range(40, 44))
    segments[1].deleted = True
    assert guard.is_doubtful(segments, [30, 4])
    assert guard.second_thoughts(segments, [30, 4], range(33)) is None
    assert guard.second_thoughts(segments, [30, 4], range(15)) == segments_of(range(30), range(40, 44))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"num_beams": 3}, "num_beams"),
        ({"generation_config": GenerationConfig(num_beams=2)}, "num_beams"),
        ({"do_sample": True}, "do_sample"),
        ({"repetition_penalty": 1.3}, "repetition_penalty"),
        ({"no_repeat_ngram_size": 2}, "no_repeat_ngram_size"),
        ({"min_new_tokens": 4}, "min_new_tokens"),
        ({"decoder_input_ids": torch.zeros(4, 2)}, "decoder_input_ids"),
        ({"first_tokens": [4]}, "1 entries for 2"),
        ({"first_tokens": [4, 5000]}, "below 96"),
        ({"num_segments": 6}, "5 at most"),
        ({"num_segments": 0}, "whole number"),
        ({"num_segments": 2.5}, "whole number"),
        ({"num_segments": 1, "return_segments": True}, "above 1"),
        ({"forced_bos_token_id": 9}, "abreast train recoversat"),
    ],
)
def test_options_that_segments_cannot_honour(options, cause):
    model = segmented_model()
    with pytest.raises(ValueError, match=cause):
        model.generate(**batch_for(model), **{"num_segments": 2} | options)


def test_segments_override_inherited_beams():
    model = segmented_model()
    greedy = model.generate(**batch_for(model), num_segments=2)
    model.generation_config.num_beams = 4
    assert torch.equal(model.generate(**batch_for(model), num_segments=2), greedy)


def test_an_untrained_model_gives_the_training_command(tmp_path):
    stock_model("t5").save_pretrained(tmp_path)
    model = abreast.RecoverSATForTranslation.from_pretrained(tmp_path, num_segments=4)
    with pytest.raises(ValueError, match=f"abreast train recoversat --model {tmp_path} "):
        model.generate(**batch_for(model))


@pytest.mark.parametrize("anchors", [True, False])
@pytest.mark.parametrize("family", ["t5", "mbart"])
def test_saving_and_loading(family, anchors, tmp_path):
    model = segmented_model(family, anchors)
    model.config.num_segments = 3
    model.segments.word_starts[::3] = False
    model.save_pretrained(tmp_path)
    loaded = AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    assert type(loaded) is abreast.RecoverSATForTranslation
    assert torch.equal(
        loaded.generate(**batch_for(model), guard=False), model.generate(**batch_for(model), guard=False)
    )


def test_loading_in_a_fresh_process(tmp_path):
    model, [source] = segmented_model(), random_sources(stock_model("t5").config, (21,))
    model.save_pretrained(tmp_path)
    program = f"""import abreast, torch
model = abreast.RecoverSATForTranslation.from_pretrained({str(tmp_path)!r}, num_segments=3)
print(model.generate(torch.tensor([{source}]), guard=False).tolist())"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == str(model.generate(torch.tensor([source]), num_segments=3, guard=False).tolist())


def test_an_addon_fits_its_base_by_weights(tmp_path, monkeypatch):
    model, path = segmented_model(), tmp_path / "segments.safetensors"
    model.save_addon(path)
    stock = stock_model("t5")
    stock.save_pretrained(tmp_path / "renamed")
    loaded = abreast.RecoverSATForTranslation.from_pretrained(tmp_path / "renamed", addon=path, num_segments=2)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=1e-3, atol=1e-4)
    abreast.RecoverSATForTranslation.from_pretrained(tmp_path / "renamed", addon=path, dtype=torch.bfloat16)

    stock.decoder.block[1].layer[0].SelfAttention.q.weight.data.add_(1e-3)
    stock.save_pretrained(tmp_path / "tuned")
    with pytest.raises(ValueError, match="other weights"):
        abreast.RecoverSATForTranslation.from_pretrained(tmp_path / "tuned", addon=path)
    with pytest.raises(ValueError, match="not an abreast add-on"):
        addons.load_addon(tmp_path / "tuned" / "model.safetensors", model, "segments")
    monkeypatch.setattr(addons, "ADDON_FORMAT", 0)
    with pytest.raises(ValueError, match="upgrade abreast"):
        addons.load_addon(path, model, "segments")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(OSError, match="cut short"):
        addons.load_addon(path, model, "segments")
