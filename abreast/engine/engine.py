"""A model's engine: built on first use, checked against the float model, and then taken from the cache."""

import json
import logging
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
    """The int8 engine, or a float one if int8 would break this model. It serves segments if `settings` has them.

    `pair` only frames the sentences of the check: the engine serves all of the model's languages.
    """
    settings = settings or SearchSettings(pair.start, (network.config.eos_token_id,))
    segmented = settings.num_segments > 1
    cache = ModelCache(identify(network, leave_out=None if segmented else "segment"))
    name = network.config.name_or_path or "this model"

    for precision in (native_int8(), Precision.FLOAT):
        engine = OnnxBackend(network, precision, cache)

        def judge(folder: Path, engine: OnnxBackend = engine) -> None:
            kind = f"{engine.precision} engine{' with segments' if segmented else ''}"
            logger.warning(f"Building the {kind} for {name}. This happens once; it is kept in {cache.folder.parent}.")
            measured = check.divergence(engine, pair.encode_sources(check.SENTENCES), settings)
            (folder / _VERDICT).write_text(json.dumps({"divergence": measured}))

        verdict = cache.entry(f"check-{segmented=}-{precision}", judge) / _VERDICT
        divergence = json.loads(verdict.read_bytes())["divergence"]
        if divergence <= check.MAX_DIVERGENCE:
            # A new one, so that graphs that only the check needed are not kept in memory.
            return OnnxBackend(network, precision, cache)
        logger.warning(
            f"The {precision} engine strays from {name} by {divergence:.2g} nats a token, so it is not used."
        )
    raise RuntimeError(f'The engine cannot reproduce {name}. Pass engine="torch".')
