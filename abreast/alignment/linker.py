"""Chooses a method for a translator and runs it over pairs. The aligner and the translator both get links here."""

import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from transformers.utils import SAFE_WEIGHTS_NAME

from abreast.engine.backend import OnnxBackend
from abreast.modeling.addons import BUNDLED
from abreast.modeling.alignment_head import KINDS, AlignmentHead, AlignmentHeadConfig, head_fits
from abreast.modeling.backend import Array, Backend
from abreast.modeling.network import Network
from abreast.tokenization.languages import LanguagePair
from abreast.tokenization.words import Words
from abreast.translation import Link

from . import methods
from .batches import Pair, PairBatch, decoder_lead, encode_pairs, group_pairs, token_limit
from .links import Rule, check_choice, link_scores

METHODS = (*KINDS, "attention", "pd", "embedding", "pmi")
DEFAULT_BATCH_SIZE = 32

_BUNDLED_NAMES = {"bundled": "alignment-head", "no-gold": "alignment-head-no-gold"}


@cache
def _read_bundled(name: str) -> list[AlignmentHead]:
    """Not by `from_pretrained`, which would show a progress bar in the middle of a translation."""
    heads = []
    for folder in sorted(BUNDLED.glob(f"*/{name}")):
        with torch.device("meta"):
            head = AlignmentHead(AlignmentHeadConfig.from_pretrained(folder))
        head.load_state_dict(load_file(folder / SAFE_WEIGHTS_NAME), assign=True)
        heads.append(head.eval())
    return heads


def bundled_head(network: Network, name: str) -> AlignmentHead | None:
    """The head of this name that ships with abreast, if there is one for this model."""
    for head in _read_bundled(name):
        if head_fits(head.config, network):
            return copy.deepcopy(head).to(network.device, network.dtype)
    return None


def open_head(network: Network, head: AlignmentHead | str | Path) -> AlignmentHead:
    """`head` is a head, its folder or Hub name, or the name of a bundled one."""
    if isinstance(head, str) and head in _BUNDLED_NAMES:
        bundled = bundled_head(network, _BUNDLED_NAMES[head])
        if bundled is None:
            raise ValueError(f'The head "{head}" is for google-t5/t5-small and models tuned from it.')
        return bundled
    opened = head if isinstance(head, AlignmentHead) else AlignmentHead.from_pretrained(head)
    opened.check_fits(network)
    return opened.to(network.device, network.dtype).eval()


class Linker:
    """Thread-safe. `head` takes the place of the model's own or bundled head of the same kind."""

    def __init__(self, network: Network, head: AlignmentHead | str | Path | None = None) -> None:
        self.network = network
        self.head = None if head is None else open_head(network, head)
        self._bundled: dict[str, AlignmentHead | None] = {}
        self._methods: dict[AlignmentHead, methods.Method] = {}

    def _trained(self, kind: str) -> methods.Method | None:
        own = (head for head in (self.head, self.network.alignment_head) if head is not None)
        head = next((head for head in own if head.config.kind == kind), None)
        if head is None:
            if kind not in self._bundled:
                self._bundled[kind] = bundled_head(self.network, f"alignment-{kind}")
            head = self._bundled[kind]
        if head is not None and head not in self._methods:
            self._methods[head] = methods.TrainedHead(head)
        return None if head is None else self._methods[head]

    def default_method(self) -> str:
        """What was trained for this very model, then a bundled head, then the attention that needs no training."""
        for head in (self.head, self.network.alignment_head):
            if head is not None:
                return head.config.kind
        return "head" if not self.network.config.supervised_attention and self._trained("head") else "attention"

    def method(
        self,
        name: str | None = None,
        layers: int | Sequence[int] | None = None,
        heads: int | Sequence[int] | None = None,
        shifted: bool | None = None,
    ) -> methods.Method:
        chosen = any(option is not None for option in (layers, heads, shifted))
        name = name or ("attention" if chosen else self.default_method())
        check_choice("alignment method", name, METHODS)
        config = self.network.config
        if name == "attention":
            if chosen:
                return methods.ChosenAttention(config, layers, heads, shifted is not False)
            if taught := config.supervised_attention:
                return methods.ChosenAttention(config, taught["layer"], taught["head"], False, taught["full_context"])
            return methods.FoundAttention()
        if name in KINDS:
            if trained := self._trained(name):
                return trained
            raise ValueError(
                f'This model has no trained "{name}". Train one with `abreast train align --kind {name}`, '
                'or use the method "attention", which needs none.'
            )
        return methods.PredictionDifference() if name == "pd" else methods.EmbeddingSimilarity()

    def score(
        self,
        backend: Backend,
        method: methods.Method,
        pairs: Sequence[Pair],
        batch_size: int = DEFAULT_BATCH_SIZE,
        states: Sequence[Array] | None = None,
    ) -> list[np.ndarray]:
        """A [source words, target words] matrix for each pair. `states` has each pair's encoder states, if known."""
        matrices = [np.zeros((len(pair.source_words), len(pair.target_words)), np.float32) for pair in pairs]
        groups, workers = list(group_pairs(pairs, batch_size)), 1
        if isinstance(backend, OnnxBackend) and len(groups) >= 2 * backend.threads:
            backend, workers = backend.single_threaded(), backend.threads

        def score_group(rows: list[int]) -> None:
            batch = PairBatch(backend.config, [pairs[row] for row in rows])
            known = None
            if states is not None:
                known = np.zeros((*batch.source_tokens.shape, backend.config.hidden_size), np.float32)
                for own, row in zip(known, rows, strict=True):
                    length = len(pairs[row].source.ids)
                    own[:length] = backend.numpy(states[row][:length])
            for row, matrix in zip(rows, method.score(backend, batch, known), strict=True):
                matrices[row][:] = matrix.T

        if workers == 1:
            list(map(score_group, groups))
        else:
            with ThreadPoolExecutor(workers) as pool:
                list(pool.map(score_group, groups))
        return matrices

    def link_translations(
        self,
        backend: Backend,
        languages: LanguagePair,
        texts: Sequence[tuple[str, str]],
        encoded: Sequence[tuple[Sequence[int], Array]] | None = None,
    ) -> list[list[Link] | None]:
        """The default method's links for each source and its translation, or None if either is too long to align.

        `encoded` has the ids that the encoder read for each source, and the states that it gave.
        """
        sources, targets = ([Words.of(text[side]) for text in texts] for side in (0, 1))
        pairs = encode_pairs(languages, sources, targets)
        rows = [row for row, pair in enumerate(pairs) if pair.tokens <= token_limit(backend.config)]
        states = None
        if encoded is not None and all(encoded[row][0] == pairs[row].source.ids for row in rows):
            states = [encoded[row][1] for row in rows]
        method, rule = self.method(), Rule()
        results: list[list[Link] | None] = [None] * len(texts)
        matrices = self.score(backend, method, [pairs[row] for row in rows], states=states)
        for row, matrix in zip(rows, matrices, strict=True):
            links = rule.links(matrix, method.threshold)
            source, target = sources[row].spans, targets[row].spans
            scores = link_scores(matrix, links)
            results[row] = [Link(source[i], target[j], score) for (i, j), score in zip(links, scores, strict=True)]
        return results

    def link_tokens(
        self, backend: Backend, languages: LanguagePair, sources: Sequence[str], targets: Sequence[str]
    ) -> list[np.ndarray]:
        """The default method's links, [links, 2] for each pair, as places in `encode_sources` and `encode_labels`.

        A word stands as its first piece. A pair that is too long to align has no links.
        """
        pairs = encode_pairs(languages, [*map(Words.of, sources)], [*map(Words.of, targets)])
        rows = [row for row, pair in enumerate(pairs) if pair.tokens <= token_limit(backend.config)]
        method, rule = self.method(), Rule()
        shift = len(languages.target_lead) - len(decoder_lead(languages))
        results = [np.zeros((0, 2), np.int64)] * len(pairs)
        for row, matrix in zip(rows, self.score(backend, method, [pairs[row] for row in rows]), strict=True):
            i, j = np.array(rule.links(matrix, method.threshold), np.int64).reshape(-1, 2).T
            results[row] = np.stack([pairs[row].source.starts[i], pairs[row].target.starts[j] + shift], 1)
        return results
