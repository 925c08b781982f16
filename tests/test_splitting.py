"""Properties of splitting, cut planning and the segments' masks, on seeded random cases."""

from itertools import combinations

import numpy as np
import pytest

from abreast import AbreastConfig
from abreast.modeling import segment_layout as layout
from abreast.modeling.cuts import Boundaries
from abreast.modeling.segments import SegmentSettings
from abreast.tokenization import segments
from abreast.trainers.collator import SimilarLengths
from abreast.trainers.splitting import Pair, Splitter

WORD_STARTS = np.arange(10) < 6


def cases(count=200):
    return (np.random.default_rng(seed) for seed in range(count))


def random_pair(random):
    source, target = (segments.word_edges(random.integers(10, size=random.integers(1, 30)), WORD_STARTS) for _ in "st")
    links = random.integers(-1, [source[-1] + 1, target[-1] + 1], size=(random.integers(20), 2))
    return Pair.from_token_links(source, target, links)


def random_boundaries(random, words):
    return Boundaries.from_scores(random.normal(size=(words, 3)))


def test_word_starts():
    starts = segments.find_word_starts({"▁Haus": 0, "tür": 1, ",": 2, "東": 3, "▁": 4, "beyond": 9}, 6)
    assert starts.tolist() == [True, False, False, True, True, False]
    assert segments.find_word_starts({"play": 0, "##ing": 1}, 2).tolist() == [True, False]


def test_an_even_split_really_cuts_and_keeps_words_whole():
    assert segments.even_cuts(np.arange(13), 3).tolist() == [0, 4, 8, 12]
    edges = segments.word_edges(np.array([0, 1, 7, 7, 7, 2, 3, 4]), WORD_STARTS)
    assert edges[segments.even_cuts(edges, 2)].tolist() == [0, 5, 8]


@pytest.mark.parametrize("anchors", [True, False])
def test_lanes_hold_the_whole_target_once(anchors):
    repeats = 0
    for random in cases():
        pair = random_pair(random)
        boundaries = random_boundaries(random, len(pair.source) - 1) if anchors else None
        lanes = Splitter(SegmentSettings(6, anchors), 0.5, 0.5, 1).split(pair, boundaries, random)
        kept = [piece for lane, piece in enumerate(lanes.pieces) if lane != lanes.repeat]
        assert [token for piece in kept for token in piece] == [*range(pair.target[-1])]
        assert len(lanes.pieces) <= 6 and all(piece.start in pair.target for piece in kept)
        if anchors:
            assert len(lanes.edges) == len(lanes.pieces) + 1 and (np.diff(lanes.edges) > 0).all()
            assert {pair.source[0], pair.source[-1]} <= set(lanes.edges) <= set(pair.source)
        if lanes.repeat is not None:
            copy, original = lanes.pieces[lanes.repeat], lanes.pieces[lanes.repeat - 1]
            assert len(copy) > 0 and copy == original[: len(copy)]
            repeats += 1
    assert repeats > 40


def test_crossings_and_lengths_agree_with_counting():
    for random in cases(40):
        pair = random_pair(random)
        for (i, j), count in np.ndenumerate(pair.crossings):
            assert count == sum((source < i) != (target < j) for source, target in pair.links)
        assert pair.cut_labels()[1].sum() == pytest.approx(pair.target[-1])


def test_an_unlinked_word_goes_with_the_next_segment():
    crossings = segments.count_crossings(np.array([[0, 0], [1, 2]]), 2, 3)
    assert segments.matching_cuts(crossings, np.array([0, 1, 2])).tolist() == [0, 1, 3]


def test_planned_cuts_are_nearly_the_best():
    for random in cases(60):
        words, spans, price = random.integers(1, 10), random.integers(2, 5), random.uniform(0, 10)
        boundaries = random_boundaries(random, words)

        def cost(cuts, boundaries=boundaries, price=price):
            return np.diff(boundaries.reach[cuts]).max() + price * boundaries.risks[cuts[1:-1]].sum()

        plans = [[0, *inner, words] for size in range(spans) for inner in combinations(range(1, words), size)]
        planned = boundaries.plan(spans, price).tolist()
        assert planned in plans and cost(planned) <= 1.15 * min(map(cost, plans))
        if spans <= words:
            assert len(boundaries.plan(spans, price, exact=True)) == spans + 1


def test_short_sentences_get_fewer_cuts_and_long_ones_safe_cuts():
    assert len(Boundaries(np.array([0.5, 0.5, 0.5, 0]), np.arange(4.0)).plan(10, 8)) == 2
    risks = np.where(np.arange(301) % 75 == 2, 0.05, 1.0)
    assert Boundaries(np.append(risks[:-1], 0), np.arange(301.0)).plan(4, 20).tolist() == [0, 77, 152, 227, 300]


@pytest.mark.parametrize("buckets", [0, 32])
def test_a_token_sees_every_lane_up_to_its_own_position(buckets):
    config = AbreastConfig(relative_buckets=buckets)
    for random in cases(20):
        lanes, positions = places = tuple(random.integers(9, size=(2, 30)))
        seen = layout.lane_relations(config, 1, places, places)
        assert ((seen > 0) == (positions[None] <= positions[:, None])).all()
        assert ((seen > max(buckets, 1)) == (seen > 0) & (lanes[None] != lanes[:, None])).all()
        assert seen.max() <= max(buckets, 1) + np.prod(layout.NEIGHBOUR_SHAPE)


def test_source_tokens_are_placed_against_each_span():
    places = (layout.span_relations(np.array([1, 5, 11, 15]), 16)[0, 1] - 2) % layout.SPAN_SHAPE[2]
    assert places.tolist() == [layout.LEAD, 0, 0, 1, 2, 3, 4, 5, 5, 6, 7, 8, 9, 10, 10, layout.TAIL]


def test_the_sampler_gives_each_pair_once_in_batches_of_similar_length():
    lengths = np.random.default_rng(0).integers(1, 60, 403).repeat(2).reshape(-1, 2)
    sampler = SimilarLengths(lengths, 8, seed=1)
    order = list(sampler)
    assert sorted(order) == [*range(403)] and order == list(sampler)
    assert np.ptp(lengths[order[:400], 0].reshape(-1, 8), axis=1).mean() < 4
    sampler.set_epoch(1)
    assert order != list(sampler)
