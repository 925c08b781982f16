"""A model's engine: built on first use, checked against the float model, and then taken from the cache."""

import json
import logging
from functools import partial
from pathlib import Path

from ..modeling.network import Network
from ..modeling.search_settings import SearchSettings
from ..tokenization.languages import LanguagePair
from . import check
from .backend import OnnxBackend
from .cache import ModelCache
from .identity import identify
from .precision import Precision, native_int8

logger = logging.getLogger(__name__)

_VERDICT = "verdict.json"


def load_engine(network: Network, pair: LanguagePair, settings: SearchSettings | None = None) -> OnnxBackend:
    """The fastest engine that says what the float model says. It serves segments if `settings` has them.

    `pair` only frames the sentences of the check: the engine serves all of the model's languages.
    """
    settings = settings or SearchSettings(pair.start, (network.config.eos_token_id,))
    segmented = settings.num_segments > 1
    cache = ModelCache(identify(network, leave_out=None if segmented else "segment"))
    for precision in (native_int8(), Precision.INT8_BLOCKS, Precision.FLOAT):
        # The check gets an engine of its own, so that graphs that only it needs are not kept in memory.
        judge = partial(_judge, OnnxBackend(network, precision, cache), pair, settings)
        verdict = cache.entry(f"check-{segmented=}-{precision}", judge) / _VERDICT
        if json.loads(verdict.read_bytes())["divergence"] <= check.MAX_DIVERGENCE:
            return OnnxBackend(network, precision, cache)
    raise ValueError('The engine cannot reproduce this model, even in float. Pass engine="torch".')


def _judge(engine: OnnxBackend, pair: LanguagePair, settings: SearchSettings, folder: Path) -> None:
    kind = f"{engine.precision} engine{' with segments' if settings.num_segments > 1 else ''}"
    name = engine.config.name_or_path or "this model"
    logger.warning(f"Building the {kind} for {name}. This happens once; it is kept in {engine.cache.folder.parent}.")
    divergence = check.divergence(engine, pair.encode_sources(check.SENTENCES), settings)
    (folder / _VERDICT).write_text(json.dumps({"divergence": divergence}))
    if not divergence <= check.MAX_DIVERGENCE:
        logger.warning(f"It strays from the float model by {divergence:.2g} nats a token, so a more exact one follows.")
