"""The ways of scoring word pairs with a translator. Each gives one [target words, source words] matrix a pair."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch

from abreast.engine.identity import identify
from abreast.modeling import backend as stages
from abreast.modeling import forced, relations
from abreast.modeling.alignment_head import AlignmentHead, unit_length
from abreast.modeling.backend import Array, Backend
from abreast.modeling.config import AbreastConfig

from .batches import PairBatch

_PREDICTED_TOKENS = 256  # Each has a row as long as the vocabulary.


class Method(ABC):
    threshold: float | None = None  # The default rule: links above this or, with None, each target word's best.

    @abstractmethod
    def score(self, backend: Backend, batch: PairBatch, states: Array | None) -> list[np.ndarray]:
        """`states` are the encoder's, where the caller has them already."""


def _encoded(backend: Backend, batch: PairBatch, states: Array | None) -> Array:
    return backend.encode([pair.source.ids for pair in batch.pairs]).states if states is None else states


class TrainedHead(Method):
    def __init__(self, head: AlignmentHead) -> None:
        self.head = forced.NamedHead(head, identify(head)[-16:])
        self.threshold = head.config.threshold

    def score(self, backend: Backend, batch: PairBatch, states: Array | None) -> list[np.ndarray]:
        inputs = *batch.grid(), batch.source_tokens, _encoded(backend, batch, states), batch.queries(), batch.pools
        return batch.unpadded(backend.numpy(backend.run(forced.link_probabilities, *inputs, head=self.head))[:, 0])


def _word_maps(
    backend: Backend, batch: PairBatch, states: Array | None, layers: int, full_context: bool = False
) -> list[np.ndarray]:
    """For each pair, [plain or shifted, layers, heads, target words, source words]."""
    inputs = _encoded(backend, batch, states), batch.queries(full_context), batch.pools
    maps = backend.numpy(backend.run(forced.word_maps, *inputs, layers=layers))
    return batch.unpadded(maps.reshape(len(maps), 2, layers, -1, *maps.shape[2:]))


def _checked(indices: int | Sequence[int] | None, count: int, name: str) -> list[int]:
    if indices is None:
        return list(range(count))
    chosen = [indices] if isinstance(indices, int) else list(indices)
    if not chosen or not all(isinstance(index, int) and -count <= index < count for index in chosen):
        raise ValueError(f"This model's decoder has {name} 0 to {count - 1}, not {indices!r}.")
    return [index % count for index in chosen]


class ChosenAttention(Method):
    """The mean of the given layers and heads. Shifted attention is that of Chen et al. (2020)."""

    def __init__(
        self,
        config: AbreastConfig,
        layers: int | Sequence[int] | None,
        heads: int | Sequence[int] | None,
        shifted: bool,
        full_context: bool = False,
    ) -> None:
        self.layers = _checked(layers, config.decoder_layers, "layers")
        self.heads = _checked(heads, config.decoder_heads, "heads")
        self.shifted, self.full_context = shifted, full_context

    def score(self, backend: Backend, batch: PairBatch, states: Array | None) -> list[np.ndarray]:
        all_maps = _word_maps(backend, batch, states, max(self.layers) + 1, self.full_context)
        means = [maps[int(self.shifted)][np.ix_(self.layers, self.heads)].mean((0, 1)) for maps in all_maps]
        return [mean / np.maximum(mean.sum(1, keepdims=True), 1e-12) for mean in means]


class FoundAttention(Method):
    """Finds the layers and heads that align, plain or shifted, for each pair and with no labels.

    A map that aligns is nearly one to one: a strong cell holds most of its row and most of its column. Maps start
    weighted by that, and then by how well they agree with the weighted mean.
    """

    threshold = 0.3
    _ROUNDS = 3
    _SHARPNESS = 5
    _FAINT = 0.05  # Attention that a row or column needs for its shares to count in full.

    def score(self, backend: Backend, batch: PairBatch, states: Array | None) -> list[np.ndarray]:
        all_maps = _word_maps(backend, batch, states, backend.config.decoder_layers)
        return [self._consensus(maps.reshape(-1, *maps.shape[-2:])) for maps in all_maps]

    def _mutual(self, maps: np.ndarray) -> np.ndarray:
        """The geometric mean of each cell's shares of its row and its column. A word that draws all rows loses."""
        rows, columns = np.einsum("...ts->...t", maps), np.einsum("...ts->...s", maps)
        return maps * ((rows + self._FAINT) ** -0.5)[..., None] * ((columns + self._FAINT) ** -0.5)[..., None, :]

    def _consensus(self, maps: np.ndarray) -> np.ndarray:
        maps = self._mutual(maps)
        merits = np.einsum("mts,mts->m", maps, maps)
        for _ in range(self._ROUNDS):
            if not merits.any():
                return maps[0]
            weights = (merits / merits.max()) ** self._SHARPNESS
            consensus = self._mutual(np.einsum("mts,m->ts", maps, weights / weights.sum()))
            merits = np.einsum("mts,ts->m", maps, np.square(consensus))
        return consensus


class EmbeddingSimilarity(Method):
    """The cosine of the two words' input embeddings, each summed over its pieces."""

    @torch.no_grad()
    def score(self, backend: Backend, batch: PairBatch, states: Array | None) -> list[np.ndarray]:
        def vectors(table: torch.nn.Embedding, tokens: np.ndarray, pool: np.ndarray) -> torch.Tensor:
            embedded = table.weight[torch.from_numpy(tokens)].float().cpu()
            return unit_length(torch.from_numpy(pool) @ embedded)

        source = vectors(backend.network.embedding, batch.source_tokens, batch.pools.source)
        target = vectors(backend.network.get_target_embeddings(), batch.target_tokens, batch.pools.read)
        return batch.unpadded((target @ source.mT).numpy())


class PredictionDifference(Method):
    """How much less likely a target word's pieces get when a source word's embeddings are zeroed (Li et al., 2019)."""

    def score(self, backend: Backend, batch: PairBatch, states: Array | None) -> list[np.ndarray]:
        return [self._score_pair(backend, PairBatch(batch.config, [pair])) for pair in batch.pairs]

    def _score_pair(self, backend: Backend, alone: PairBatch) -> np.ndarray:
        words = alone.pools.source[0]
        kept = 1 - np.concatenate([np.zeros_like(words[:1]), words])  # The first row keeps everything.
        step = max(_PREDICTED_TOKENS // alone.target_tokens.shape[1], 1)
        rows = [self._probabilities(backend, alone, kept[start : start + step]) for start in range(0, len(kept), step)]
        by_word = np.einsum("tq,sq->ts", alone.pools.written[0], np.concatenate(rows))
        return (by_word[:, :1] - by_word[:, 1:]) * alone.word_mask[0, 0]

    def _probabilities(self, backend: Backend, alone: PairBatch, kept: np.ndarray) -> np.ndarray:
        """[rows of `kept`, queries]: of the token that each step has to write."""
        batch = PairBatch(alone.config, [*alone.pairs] * len(kept))
        mask = batch.source_mask
        places = relations.source_positions(mask), relations.encoder_relations(batch.config, mask)
        states = backend.run(forced.decode_without, batch.source_tokens, kept[..., None], *places, batch.queries())
        written = np.roll(alone.target_tokens[0], -1)
        scores = backend.run(stages.predict, states, segmented=False)
        return np.exp(backend.numpy(scores[:, np.arange(len(written)), written]))
