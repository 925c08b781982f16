"""RecoverSAT's search, over either back end: all of a sentence's segments advance together, one token a step."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from torch import Tensor

from . import guard
from . import segment_layout as layout
from .backend import Array, Backend
from .batches import make_batches
from .config import AbreastConfig
from .cuts import Boundaries, previous_tokens, score_cuts, source_words
from .decoding import Decoding, Hypothesis, Segment
from .network import Network, Queries
from .packing import Packing
from .search_settings import SearchSettings
from .segments import DELETE, END, SegmentSettings
from .segments_setup import check_languages, segment_settings

Greedy = Callable[[Decoding, np.ndarray], list[list[Hypothesis]]]

_WORDS_PER_SEGMENT = 2  # The fewest on average, where no spans say otherwise.


@dataclass(frozen=True)
class _Plan:
    caps: list[int]  # How many tokens each lane may write.
    edges: np.ndarray | None = None  # Lane k translates the source tokens from edges[k] to edges[k + 1].
    expected: list[float] | None = None

    def span(self, lane: int) -> tuple[int, int] | None:
        return None if self.edges is None else (int(self.edges[lane]), int(self.edges[lane + 1]))


def lane_offsets(network: Network, features: Tensor, anchors: list[Tensor]) -> tuple[Tensor, Tensor]:
    assert network.segments is not None
    return network.segments.offsets(features, anchors)


def gather_anchors(states: Array, starts: np.ndarray) -> list[Array]:
    """What `Segments.offsets` needs for spans that begin at [batch, lanes] source tokens."""
    rows, later = np.arange(len(starts))[:, None], np.arange(starts.shape[1]) > 0
    return [states[rows, np.maximum(starts - 1, 0)], states[rows, starts], later.astype(np.float32)[None, :, None]]


def search_segments(
    backend: Backend, sources: Sequence[Sequence[int]], settings: SearchSettings, greedy: Greedy, domains: Sequence[int]
) -> list[list[Hypothesis]]:
    """`greedy` translates the sentences that are not worth cutting, and those that the guard rejects."""
    part = segment_settings(backend.config, settings.num_segments)
    check_languages(backend.config, part, sources, settings.start)
    caps = settings.caps(backend.config, sources)

    def batches(group: list[int]) -> list[list[int]]:
        if settings.batch_size is None:
            return [group] if group else []
        places = make_batches([len(sources[i]) for i in group], settings.batch_size)
        return [[group[place] for place in batch] for batch in places]

    plans: dict[int, _Plan] = {}
    states: dict[int, Array] = {}
    for batch in batches([*range(len(sources))]):
        encoded = backend.encode(own := [sources[i] for i in batch])
        plans.update(zip(batch, _plan(backend, own, encoded.states, settings, part), strict=True))
        states.update(zip(batch, encoded.real_states(), strict=True))

    def decoding(batch: list[int], chosen: SearchSettings, narrow: bool = False) -> Decoding:
        encoded = backend.regroup([states[i] for i in batch], [domains[i] for i in batch])
        return Decoding(backend, [sources[i] for i in batch], chosen, encoded, narrow)

    results: dict[int, Hypothesis] = {}
    rejected: dict[int, list[Segment]] = {}
    # Only sentences with equally many lanes share a batch, so that each has the cache layout that it would have alone.
    groups = defaultdict(list)
    for i, plan in plans.items():
        if (lanes := len(plan.caps)) > 1:
            groups[lanes, part.is_narrow(lanes, len(sources[i]))].append(i)
    for (lanes, narrow), group in groups.items():
        cut = replace(settings, num_segments=lanes)
        for batch in batches(group):
            written = _write(decoding(batch, cut, narrow), [plans[i] for i in batch], part)
            for i, segments in zip(batch, written, strict=True):
                if settings.guard and guard.is_doubtful(segments, plans[i].expected):
                    rejected[i] = segments
                else:
                    results[i] = _hypothesis(segments, sources[i], int(caps[i]), settings)
    plain = replace(settings, num_segments=1, first_tokens=None)
    for batch in batches([i for i in plans if i not in results]):
        for i, [found] in zip(batch, greedy(decoding(batch, plain), caps[batch]), strict=True):
            if i not in rejected:
                results[i] = found
            elif kept := guard.second_thoughts(rejected[i], plans[i].expected, found.tokens):
                results[i] = replace(_hypothesis(kept, sources[i], int(caps[i]), settings), guard=guard.KEPT)
            else:
                results[i] = replace(found, segments=rejected[i], guard=guard.REDONE)
    return [[replace(results[i], source_states=states[i])] for i in range(len(sources))]


def _hypothesis(segments: list[Segment], source: Sequence[int], cap: int, settings: SearchSettings) -> Hypothesis:
    tokens, repaired = guard.join(segments, source, settings.guard)
    capped = len(tokens) >= cap or any(segment.capped for segment in segments)
    total = sum(sum(segment.scores) for segment in segments if not segment.deleted)
    score = total / (len(tokens) + len(settings.start)) ** settings.length_penalty
    return Hypothesis(tokens[: cap - settings.force_end], score, capped, segments, guard.REPAIRED if repaired else None)


def _plan(
    backend: Backend, sources: Sequence[Sequence[int]], states: Array, settings: SearchSettings, part: SegmentSettings
) -> list[_Plan]:
    assert backend.network.segments is not None
    config, most, exact = backend.config, settings.num_segments, settings.first_tokens is not None
    word_starts = backend.network.segments.word_starts.cpu().numpy()
    limit = np.inf if config.relative_buckets else config.max_positions + 1 - len(settings.start)
    if part.anchors:
        scores = backend.numpy(backend.run(score_cuts, states[:, previous_tokens(states.shape[1])], states))
    plans = []
    for row, source in enumerate(sources):
        words = source_words(np.asarray(source), word_starts, part)
        if not part.anchors:
            lanes = most if exact else min(most, max((len(words) - 1) // _WORDS_PER_SEGMENT, 1))
            plans.append(_Plan([int(min(2 * len(source) // lanes + 20, limit))] * lanes))
        elif exact and len(words) - 1 < most:
            raise ValueError(f"A source of {len(words) - 1} words is too short for {most} forced segments.")
        elif len(words) == 2:
            plans.append(_Plan([0]))
        else:
            boundaries = Boundaries.from_scores(scores[row, words[:-1]])
            chosen = boundaries.plan(most, part.price(most), exact)
            expected = np.diff(boundaries.reach[chosen]).tolist()
            # A lane may have to cover the next one's span too, if that one deletes itself.
            caps = [int(min(2 * sum(expected[lane : lane + 2]) + 10, limit)) for lane in range(len(expected))]
            plans.append(_Plan(caps, words[chosen], expected))
    return plans


@lru_cache
def _bucket_config(buckets: int, max_distance: int) -> AbreastConfig:
    return AbreastConfig(relative_buckets=buckets, relative_max_distance=max_distance)


@lru_cache(maxsize=1024)
def _step_relations(buckets: int, max_distance: int, start_length: int, lanes: int, position: int) -> np.ndarray:
    """[1, lanes, keys] for a cache that holds every lane's token of each step in turn."""
    positions, owners = np.indices((position + 1, lanes)).reshape(2, 1, -1)
    queries = owners[:, -lanes:], positions[:, -lanes:]
    return layout.lane_relations(_bucket_config(buckets, max_distance), start_length, queries, (owners, positions))


def _write(decoding: Decoding, plans: Sequence[_Plan], part: SegmentSettings) -> list[list[Segment]]:
    """Decodes sentences that have equally many lanes."""
    config, settings = decoding.backend.config, decoding.settings
    rows, lanes, lead = len(plans), len(plans[0].caps), len(settings.start)
    delete = config.output_size + DELETE
    stops = {*settings.ends, config.output_size + END, delete}
    features = np.tile(layout.lane_features(lanes, part.max_segments), (rows, 1, 1))
    anchors = gather_anchors(decoding.states, np.array([plan.edges for plan in plans])[:, :-1]) if part.anchors else []
    opening, offsets = decoding.backend.run(lane_offsets, features, anchors)
    cross = [layout.cross_relations(mask, lanes, plan.edges) for mask, plan in zip(decoding.mask, plans, strict=True)]
    by_phase = np.stack(cross, 1)
    results = [[Segment([], [], plan.span(lane)) for lane in range(lanes)] for plan in plans]

    length = lead + max(max(plan.caps) for plan in plans)
    real = np.ones((rows, length, lanes), bool)  # A finished lane's places in the cache are hidden from the others.
    sentences, running, packing = list(range(rows)), np.argwhere(real[:, 0]).tolist(), Packing.of(real[:, 0])
    opening, offsets = (one.reshape(rows * lanes, 1, -1) for one in (opening, offsets))
    relation_key = config.relative_buckets, config.relative_max_distance, lead, lanes
    for position in range(length):
        step = position - (lead - 1)
        if step <= 0:
            tokens = np.full((rows * lanes, 1), settings.start[position])
        seen = _step_relations(*relation_key, position) * real[:, : position + 1].reshape(len(real), 1, -1)
        phase = min(max(step, 0), layout.PHASES - 1)
        states = decoding.advance(
            Queries(tokens, np.array([[position]]), seen, by_phase[phase], offsets if phase else opening, packing)
        )
        if step < 0:
            continue
        scores, choices = decoding.choose(states)
        tokens = choices[:, :, 0]
        if step == 0:
            for lane, forced in enumerate(settings.first_tokens or ()):
                if forced is not None:
                    tokens[lane::lanes], scores[lane::lanes] = forced, 0

        has_shrunk = False
        # Plain Python is quicker here than NumPy's calls on so few numbers.
        for (row, lane), token, score in zip(running, tokens.ravel().tolist(), scores.ravel().tolist(), strict=True):
            segment = results[sentences[row]][lane]
            segment.scores.append(score)
            if token in stops:
                segment.deleted = token == delete
            else:
                segment.tokens.append(token)
                segment.capped = step + 1 == plans[sentences[row]].caps[lane]
                if not segment.capped:
                    continue
            real[row, position + 1 :, lane] = False
            has_shrunk = True
        if not has_shrunk:
            continue
        going_on, before = real[:, position + 1], packing.packed_places[..., 0]
        if (kept := decoding.drop_finished(going_on.sum(1) > 0)) is not None:
            if not len(kept):
                break
            real, going_on, before, by_phase = real[kept], going_on[kept], before[kept], by_phase[:, kept]
            sentences = decoding.sentences.tolist()
        tokens, offsets = tokens[before[going_on]], offsets[before[going_on]]
        running, packing = np.argwhere(going_on).tolist(), Packing.of(going_on)
    return results
