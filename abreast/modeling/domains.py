"""What domain transformation networks (Wang, Wang, Shi, Li and Tu, AAAI 2020) add to the network."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization

from .config import AbreastConfig
from .layers import EncoderLayer, FeedForward, Linear
from .relations import HIDDEN_BIAS

if TYPE_CHECKING:
    from .network import Network

GENERAL = -1  # In place of a domain's index, for a row that takes the shared layers alone.


class ZeroLinear(Linear):
    """As the last map of a residual block, it makes the block start as the identity."""

    def initialize(self) -> None:
        for weight in self.parameters():
            initialization.zeros_(weight)


class Domain(nn.Module):
    """One more encoder layer, an adapter on the decoder's result, and this domain's share of the router.

    Both lie outside the shared layers. So the engine holds those once, and its step is the same for all domains.
    """

    token_counts: Tensor

    def __init__(self, config: AbreastConfig) -> None:
        super().__init__()
        # A norm after the block would change the states from the start.
        self.transformation = EncoderLayer(config.changed(pre_norm=True))
        plain = config.changed(pre_norm=True, gated_ffn=False, activation="relu")
        self.adapter = FeedForward(plain, config.hidden_size)
        for block in self.blocks():
            block.output = ZeroLinear(block.output.in_features, config.hidden_size, config.linear_bias)
        self.register_buffer("token_counts", torch.zeros(config.vocab_size, dtype=torch.int64))

    def blocks(self) -> list[Any]:
        return [self.transformation.self_attention, self.transformation.feed_forward, self.adapter]


def is_trained(domain: nn.Module) -> bool:
    return bool(domain.get_buffer("token_counts").any())


def transform(network: "Network", states: Tensor, layout: Tensor, *, domain: int) -> Tensor:
    """The encoder's states as a domain's decoder reads them."""
    bias = network.encoder.biases(layout, network.encoder.self_table())[0]
    return network.domains[domain].transformation(states, bias)  # type: ignore[operator]


def adapt(network: "Network", states: Tensor, *, domain: int) -> Tensor:
    """The decoder's states as a domain predicts from them."""
    return network.domains[domain].adapter(states)  # type: ignore[operator]


def in_domains(stage: Callable[..., Any], domains: Sequence[int], states: Any, *others: Any) -> Any:
    """`states`, with each domain's rows passed through `stage`. They may be a tensor or a NumPy array."""
    present = set(domains)
    if present <= {GENERAL}:
        return states
    if len(present) == 1:
        return stage(states, *others, domain=domains[0])
    result = states + 0
    for domain in sorted(present - {GENERAL}):
        rows = [row for row, own in enumerate(domains) if own == domain]
        result[rows] = stage(states[rows], *(other[rows] for other in others), domain=domain)
    return result


class DomainClassifier(nn.Module):
    """Attention pooling over a sentence's states, a ReLU and a linear map. Only training uses it."""

    def __init__(self, width: int, domains: int) -> None:
        super().__init__()
        self.keys, self.query = nn.Linear(width, width), nn.Linear(width, 1, bias=False)
        self.classes = nn.Linear(width, domains)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """[batch, domains] log-probabilities."""
        states = functional.rms_norm(states, states.shape[-1:], eps=1e-6)  # Checkpoints' states differ in scale.
        scores = self.query(torch.tanh(self.keys(states))).masked_fill(mask[:, :, None] == 0, HIDDEN_BIAS)
        pooled = (torch.softmax(scores, 1) * states).sum(1)
        return torch.log_softmax(self.classes(torch.relu(pooled)), -1, dtype=torch.float32)


def make_classifiers(config: AbreastConfig) -> nn.ModuleDict | None:
    """The adversary reads the states before the transformation, and the specific classifier after it."""
    if not config.classified_domains:
        return None
    sizes = config.hidden_size, len(config.classified_domains)
    return nn.ModuleDict({name: DomainClassifier(*sizes) for name in ("adversary", "specific")})
