"""Evening out the output layer's inputs before they are quantized, after SmoothQuant (Xiao et al. 2023).

A few channels of the decoder's result can be a hundred times the rest, which then round to nothing. Dividing a channel
by some number and multiplying its weights by the same leaves the logits as they were.
"""

import numpy as np
import torch

from ..modeling import backend as stages
from ..modeling import relations
from ..modeling.network import Network, Queries

_SENTENCES, _TOKENS = 4, 24


@torch.no_grad()
def output_balance(network: Network) -> np.ndarray:
    """Each channel's divisor: a power of two, so that the last bits of a float pass do not change the engine."""
    states, weights = map(_channel_sizes, (_sample_states(network), network.output_weight()), strict=True)
    return np.exp2(np.rint(np.log2(states / weights) / 2))


def _sample_states(network: Network) -> torch.Tensor:
    """The same channels are large for any text, so random tokens do, and the engine depends on no language."""
    config, backend = network.config, stages.TorchBackend(network)
    shape = _SENTENCES, min(_TOKENS, config.max_positions)
    tokens = np.random.default_rng(0).integers(min(config.vocab_size, config.output_size), size=shape)
    encoded = backend.encode(tokens.tolist())
    memory = backend.run(stages.remember, encoded.states, segmented=False, narrow=False)
    queries = Queries(tokens, *relations.left_to_right(config, encoded.mask, shape[1]))
    return backend.run(stages.step, queries, memory, [], narrow=False)[0].flatten(0, 1)


def _channel_sizes(rows: torch.Tensor) -> np.ndarray:
    """Against the mean, and never near zero: another decoder or an adapter may use a channel that is idle here."""
    sizes = torch.linalg.vector_norm(rows, dim=0, dtype=torch.float32).cpu().numpy()
    return 1 + sizes / sizes.mean()
