"""Whether an engine says what the float model says."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from ..modeling import backend as stages
from ..modeling.backend import Backend, Stage, TorchBackend
from ..modeling.decoding import Decoding
from ..modeling.domains import GENERAL
from ..modeling.network import Network, Queries
from ..modeling.search import search
from ..modeling.search_settings import SearchSettings

SENTENCES = (
    "The committee said on Tuesday that it would publish its report, which runs to 214 pages, before the summer.",
    "Could you tell me where the nearest station is?",
    "Dr. Okafor, who has worked in Lisbon since 2019, warned that the new rules might slow down small firms.",
    "Press the green button twice, wait until the light stops flashing, and then close the lid.",
)

# In nats a token. int8 costs a sound model about a hundredth, and a broken one whole nats.
MAX_DIVERGENCE = 0.025

_TOKENS = 24


@dataclass
class _Trace:
    """One sentence's decoding: each step's input, and the float model's log-probabilities after it."""

    source: Sequence[int]
    num_segments: int
    narrow: bool
    steps: list[tuple[Queries, np.ndarray]] = field(default_factory=list)


class _Recorder(TorchBackend):
    def __init__(self, network: Network, source: Sequence[int], domain: int, num_segments: int, narrow: bool) -> None:
        super().__init__(network)
        self.source, self.domain, self.num_segments, self.narrow = source, domain, num_segments, narrow
        self.traces: list[_Trace] = []

    def run(self, stage: Stage, *inputs: Any, **options: Any) -> Any:
        if stage is stages.remember:
            kind = (self.num_segments, self.narrow) if options["segmented"] else (1, False)
            self.traces.append(_Trace(self.source, *kind))
        if "narrow" in options:  # However few segments these sentences get, each decoder must be checked.
            options["narrow"] = self.traces[-1].narrow
        result = super().run(stage, *inputs, **options)
        if stage is stages.step:
            trace = self.traces[-1]
            queries = tree_map_only(np.ndarray, np.copy, tree_map_only(torch.Tensor, self.numpy, inputs[0]))
            states = self.adapt(result[0], [self.domain])
            scores = super().run(stages.predict, states, segmented=trace.num_segments > 1)
            trace.steps.append((queries, self.numpy(scores)))
        return result


def divergence(engine: Backend, sources: Sequence[Sequence[int]], settings: SearchSettings) -> float:
    """The worst of the general path's divergence and each domain's, with each decoder that segments may use."""
    segments = engine.network.segments if settings.num_segments > 1 else None
    paths = product(range(GENERAL, len(engine.network.domains)), {False, bool(segments and segments.narrow)})
    return float(np.max([_divergence(engine, sources, settings, domain, narrow) for domain, narrow in paths]))


def _divergence(
    engine: Backend, sources: Sequence[Sequence[int]], settings: SearchSettings, domain: int, narrow: bool
) -> float:
    """The mean KL divergence from the float model, with both fed the float model's greedy translation."""
    most = engine.config.max_positions
    settings = SearchSettings(settings.start, settings.ends, settings.num_segments, max_tokens=_TOKENS)
    traces: list[_Trace] = []
    for source in sources:
        source = [*source[: most - 2], *source[-2:]] if len(source) > most else source
        recorder = _Recorder(engine.network, source, domain, settings.num_segments, narrow)
        search(recorder, [source], settings, [domain])
        traces += recorder.traces

    divergences = []
    for trace in traces:
        chosen = replace(settings, num_segments=trace.num_segments)
        decoding = Decoding(engine, [trace.source], chosen, engine.encode([trace.source], [domain]), trace.narrow)
        for queries, expected in trace.steps:
            actual = engine.run(stages.predict, decoding.advance(queries), segmented=decoding.segmented)
            divergences.append((np.exp(expected) * (expected - engine.numpy(actual))).sum(-1).mean())
    return float(np.mean(divergences))
