"""Left-to-right search, greedy and with beams, over either back end. The results are stock `generate`'s."""

from collections.abc import Sequence

import numpy as np

from . import relations
from .backend import Array, Backend
from .decoding import Bans, Decoding, Hypothesis
from .domains import GENERAL
from .network import Queries
from .search_settings import SearchSettings
from .segment_search import search_segments


def search(
    backend: Backend, sources: Sequence[Sequence[int]], settings: SearchSettings, domains: Sequence[int] | None = None
) -> list[list[Hypothesis]]:
    """Each source's `num_return_sequences` best translations, best first. `domains` has each one's index."""
    if settings.num_segments > 1:
        return search_segments(backend, sources, settings, _greedy, domains or [GENERAL] * len(sources))
    encoded = backend.encode(sources, domains)
    decoding = Decoding(backend, sources, settings, encoded)
    found = (_greedy if settings.num_beams == 1 else _beams)(decoding, settings.caps(backend.config, sources))
    for hypotheses, states in zip(found, encoded.states, strict=True):
        hypotheses[0].source_states = states
    return found


def _read_start(decoding: Decoding) -> Array:
    """Feeds the start tokens, and returns the states of the last one."""
    start = decoding.settings.start
    tokens = np.tile(start, (len(decoding.mask), 1))
    layout = relations.left_to_right(decoding.backend.config, decoding.mask, len(start))
    return decoding.advance(Queries(tokens, *layout))[:, -1:]


def _relations_by_age(decoding: Decoding, length: int) -> np.ndarray:
    """The last of `length` tokens' relation to each. The last n of them are those of an nth token."""
    return relations.decoder_relations(decoding.backend.config, np.array([length - 1]), np.arange(length))[0]


def _bans(settings: SearchSettings, history: np.ndarray) -> Bans | None:
    """What may not follow [rows, lanes, length] tokens, which begin with the start tokens."""
    found: list[Bans] = []
    length, size = history.shape[2], settings.no_repeat_ngram_size
    if length - len(settings.start) < settings.min_tokens:
        rows, lanes, ends = np.indices((*history.shape[:2], len(settings.ends))).reshape(3, -1)
        found.append((rows, lanes, np.array(settings.ends)[ends]))
    if 0 < size <= length:
        ngrams = np.lib.stride_tricks.sliding_window_view(history, size, axis=2)
        rows, lanes, places = (ngrams[..., :-1] == history[:, :, None, length - size + 1 :]).all(-1).nonzero()
        found.append((rows, lanes, ngrams[rows, lanes, places, -1]))
    if not found:
        return None
    rows, lanes, tokens = map(np.concatenate, zip(*found, strict=True))
    return rows, lanes, tokens


def _hypothesis(settings: SearchSettings, tokens: list[int], log_probability: float, at_cap: bool) -> Hypothesis:
    """From the tokens after the start, the last of which ended it or reached the cap."""
    score = log_probability / (len(tokens) + len(settings.start) - 1) ** settings.length_penalty
    ended = tokens[-1] in settings.ends
    return Hypothesis(tokens[:-1] if ended else tokens, score, capped=at_cap and (settings.force_end or not ended))


def _greedy(decoding: Decoding, caps: np.ndarray) -> list[list[Hypothesis]]:
    settings, lead = decoding.settings, len(decoding.settings.start)
    results: list[list[Hypothesis]] = [[] for _ in caps]
    history = np.empty((len(caps), 1, lead + caps.max()), np.int64)
    history[:, :, :lead] = settings.start
    by_age = _relations_by_age(decoding, history.shape[2])[None, None]
    source_relations = relations.source_relations(decoding.mask, 1)
    totals, running = np.zeros(len(caps)), np.ones(len(caps), bool)
    limits = (lead + caps - 1).tolist()

    states = _read_start(decoding)
    for position in range(lead, history.shape[2]):
        scores, choices = decoding.choose(states, 1, _bans(settings, history[:, :, :position]))
        history[:, :, position] = choices[:, :, 0]
        totals += scores[:, 0, 0]
        # Plain Python is quicker here than NumPy's calls on so few numbers.
        chosen = zip(decoding.sentences.tolist(), choices.ravel().tolist(), strict=True)
        for row, (sentence, token) in enumerate(chosen):
            if token in settings.ends or position == limits[sentence]:
                tokens, at_cap = history[row, 0, lead : position + 1].tolist(), position == limits[sentence]
                if at_cap and settings.force_end:
                    tokens[-1], totals[row] = settings.ends[0], totals[row] - scores[row, 0, 0]
                results[sentence].append(_hypothesis(settings, tokens, totals[row].item(), at_cap))
                running[row] = False
        if (rows := decoding.drop_finished(running)) is not None:
            if not len(rows):
                break
            history, totals, running = history[rows], totals[rows], running[rows]
            source_relations = source_relations[rows]
        seen = by_age[:, :, -position - 1 :]
        states = decoding.advance(Queries(history[:, :, position], np.array([[position]]), seen, source_relations))
    return results


class _Finished:
    """One sentence's best finished beams."""

    def __init__(self, settings: SearchSettings, cap: int) -> None:
        self.settings, self.cap = settings, cap
        self.best: list[Hypothesis] = []

    def add(self, tokens: list[int], log_probability: float) -> None:
        self.best.append(_hypothesis(self.settings, tokens, log_probability, len(tokens) == self.cap))
        self.best.sort(key=lambda hypothesis: -hypothesis.score)
        del self.best[self.settings.num_beams :]

    def may_improve(self, log_probability: float, length: int) -> bool:
        """Whether to go on, given the best running beam."""
        settings = self.settings
        if length == self.cap:
            return False
        if len(self.best) < settings.num_beams:
            return True
        if settings.early_stopping is True:
            return False
        if settings.early_stopping == "never" and settings.length_penalty > 0:
            length = self.cap
        return log_probability / (length + len(settings.start) - 1) ** settings.length_penalty > self.best[-1].score


def _beams(decoding: Decoding, caps: np.ndarray) -> list[list[Hypothesis]]:
    settings, lead = decoding.settings, len(decoding.settings.start)
    beams, count = settings.num_beams, settings.num_beams * (1 + len(settings.ends))
    finished = [_Finished(settings, cap) for cap in caps.tolist()]
    history = np.tile(settings.start, (len(caps), 1, 1))  # [rows, beams, length]; one beam until the first choice
    totals, running = np.zeros((len(caps), 1), np.float32), np.ones(len(caps), bool)
    # The cache holds the start tokens and then every beam's token of each step. A beam sees only its ancestors.
    ancestry: np.ndarray = np.ones(history.shape, bool)
    key_positions = np.concatenate([np.arange(lead), np.arange(lead, lead + caps.max()).repeat(beams)])
    by_age = _relations_by_age(decoding, lead + caps.max())
    itself = np.tile(np.eye(beams, dtype=bool), (len(caps), 1, 1))
    source_relations = relations.source_relations(decoding.mask, beams)

    states = _read_start(decoding)
    for length in range(1, caps.max() + 1):
        scores, choices = decoding.choose(states, count, _bans(settings, history))
        if settings.force_end and (last := caps[decoding.sentences] == length).any():
            scores[last], choices[last] = -np.inf, settings.ends[0]
            scores[last, :, 0] = 0
        row_index = np.arange(len(history))[:, None]
        candidates = (totals[:, :, None] + scores).reshape(len(history), -1)
        order = np.argsort(-candidates, 1, kind="stable")[:, :count]
        candidates, parents = candidates[row_index, order], order // scores.shape[2]
        tokens = choices.reshape(len(history), -1)[row_index, order]
        ended = (tokens[:, :, None] == settings.ends).any(2)
        going_on = np.argsort(ended, 1, kind="stable")[:, :beams]
        totals = candidates[row_index, going_on]

        for row in range(len(history)):
            sentence = finished[decoding.sentences[row]]
            for rank in range(beams) if length == sentence.cap else np.flatnonzero(ended[row, :beams]):
                written = [*history[row, parents[row, rank], lead:].tolist(), tokens[row, rank].item()]
                sentence.add(written, candidates[row, rank].item())
            running[row] = sentence.may_improve(totals[row, 0].item(), length)

        parents, tokens = parents[row_index, going_on], tokens[row_index, going_on]
        history = np.concatenate([history[row_index, parents], tokens[:, :, None]], 2)
        ancestry = np.concatenate([ancestry[row_index, parents], itself[: len(history)]], 2)
        if (rows := decoding.drop_finished(running)) is not None:
            if not len(rows):
                break
            history, ancestry, totals, running = history[rows], ancestry[rows], totals[rows], running[rows]
            source_relations = source_relations[rows]
        position = lead + length - 1
        seen = ancestry * by_age[-position - 1 :][key_positions[: ancestry.shape[2]]]
        states = decoding.advance(Queries(history[:, :, -1], np.array([[position]]), seen, source_relations))
    return [sentence.best[: settings.num_return_sequences] for sentence in finished]
