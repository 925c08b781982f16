"""Chooses a method for a translator and runs it over pairs. The aligner and the translator both get links here."""

import copy
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from transformers.utils import SAFE_WEIGHTS_NAME

from abreast.engine.batching import run_batches, share_cores
from abreast.modeling.addons import BUNDLED
from abreast.modeling.alignment_head import KINDS, AlignmentHead, AlignmentHeadConfig, head_fits
from abreast.modeling.backend import Array, Backend
from abreast.modeling.network import Network
from abreast.tokenization.languages import LanguagePair
from abreast.tokenization.words import Words
from abreast.translation import Link

from . import methods
from .batches import Pair, PairBatch, encode_pairs, group_pairs, token_limit
from .links import Rule, check_choice, link_scores
from .windows import WHOLE_TOKENS, Windows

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


def _run(
    backend: Backend, method: methods.Method, pairs: Sequence[Pair], batch_size: int, states: Sequence[Array | None]
) -> list[np.ndarray]:
    """One pass over each pair, in batches."""
    groups = list(group_pairs(pairs, batch_size))
    backend, workers = share_cores(backend, groups)

    def score_group(rows: list[int]) -> list[np.ndarray]:
        batch, known = PairBatch(backend.config, [pairs[row] for row in rows]), None
        if all(states[row] is not None for row in rows):
            known = np.zeros((*batch.source_tokens.shape, backend.config.hidden_size), np.float32)
            for own, row in zip(known, rows, strict=True):
                length = len(pairs[row].source.ids)
                own[:length] = backend.numpy(states[row])[:length]
        return [np.ascontiguousarray(matrix.T) for matrix in method.score(backend, batch, known)]

    return run_batches(score_group, groups, workers)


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
        states: Sequence[Array | None] | None = None,
    ) -> list[np.ndarray]:
        """A [source words, target words] matrix for each pair. `states` has the encoder's, where they are known."""
        matrices = [np.zeros((len(pair.source_words), len(pair.target_words)), np.float32) for pair in pairs]
        whole = min(WHOLE_TOKENS, token_limit(backend.config))
        short = [row for row, pair in enumerate(pairs) if pair.tokens <= whole and not pair.is_empty]
        known = [states[row] if states else None for row in short]
        for row, scores in zip(
            short, _run(backend, method, [pairs[row] for row in short], batch_size, known), strict=True
        ):
            matrices[row][:] = scores
        long = (row for row, pair in enumerate(pairs) if pair.tokens > whole and not pair.is_empty)
        sliding = [Windows(pairs[row], whole, matrices[row]) for row in long]
        while sliding := [windows for windows in sliding if not windows.finished]:
            current = [windows.current() for windows in sliding]
            for windows, scores in zip(
                sliding, _run(backend, method, current, batch_size, [None] * len(current)), strict=True
            ):
                windows.advance(scores, Rule().links(scores, method.threshold))
        return matrices

    def link_texts(
        self,
        backend: Backend,
        languages: LanguagePair,
        texts: Sequence[tuple[str, str]],
        encoded: Sequence[tuple[Sequence[int], Array]] | None = None,
    ) -> list[list[Link]]:
        """The default method's links for each source and its translation.

        `encoded` has the ids that the encoder read for each source, and the states that it gave.
        """
        sources, targets = ([Words.of(text[side]) for text in texts] for side in (0, 1))
        pairs = encode_pairs(languages, sources, targets)
        states = None
        if encoded is not None:
            states = [own if ids == pair.source.ids else None for pair, (ids, own) in zip(pairs, encoded, strict=True)]
        method, results = self.method(), []
        for source, target, matrix in zip(
            sources, targets, self.score(backend, method, pairs, states=states), strict=True
        ):
            links = Rule().links(matrix, method.threshold)
            scored = zip(links, link_scores(matrix, links), strict=True)
            results.append([Link(source.spans[i], target.spans[j], score) for (i, j), score in scored])
        return results
