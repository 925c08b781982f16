"""Loading a model only to run it, and choosing the back end that does."""

import threading
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, PreTrainedConfig, PreTrainedModel
from transformers.utils import cached_file

from ..modeling.backend import Backend, TorchBackend
from ..modeling.config import AbreastConfig
from ..modeling.conversion import FAMILIES
from ..modeling.loading import hub_options, load_checked, load_config
from ..modeling.model import AbreastForTranslation
from ..modeling.search_settings import SearchSettings
from ..tokenization.languages import LanguagePair
from .engine import load_engine
from .identity import note_origin, stamp

ENGINES = ("auto", "onnx", "torch")


def load_model(name: str | Path, **options: Any) -> PreTrainedModel:
    """Any sequence-to-sequence checkpoint: in our core if its family is supported, and else in its stock class."""
    config = load_config(name, options)
    check_translates(config)
    if isinstance(config, AbreastConfig):
        options["trust_remote_code"] = False  # Its code is this package.
    model = as_core(load_checked(AutoModelForSeq2SeqLM.from_pretrained, name, **options))
    if isinstance(model, AbreastForTranslation) and options.keys().isdisjoint({"variant", "gguf_file", "state_dict"}):
        folder = Path(cached_file(name, "config.json", **hub_options(options))).parent
        if files := [*folder.glob("*.safetensors")]:
            note_origin(model, files)
    return model


def check_translates(config: PreTrainedConfig) -> None:
    if not config.is_encoder_decoder:
        raise ValueError(f"Unknown model type {config.model_type!r}: translating needs a sequence-to-sequence model.")


def as_core(model: PreTrainedModel) -> PreTrainedModel:
    """Our core on the same weights, unless the model is of another family or is not what its family's class builds."""
    is_stock = all(type(module).__module__.startswith(("transformers.", "torch.nn.")) for module in model.modules())
    is_whole = len(getattr(model, "hf_device_map", None) or ()) <= 1 and hasattr(model, "lm_head")
    if model.config.model_type in FAMILIES and is_stock and is_whole:
        return AbreastForTranslation.from_stock(model)
    return model


def default_device(engine: str) -> str:
    """A CUDA GPU if there is one, unless the int8 engine was asked for, which runs on the CPU."""
    return "cuda" if engine != "onnx" and torch.cuda.is_available() else "cpu"


def half_precision(model: PreTrainedModel) -> torch.dtype:
    """The type to run in on CUDA. T5's activations overflow float16."""
    if "t5" not in (getattr(model.config, "family", None) or model.config.model_type):
        return torch.float16
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32


class Backends:
    """A model's back ends, each made when first needed, and made again if the weights have been written to."""

    def __init__(self, model: AbreastForTranslation, engine: str = "auto") -> None:
        check_engine(engine)
        if engine == "onnx" and model.device.type != "cpu":
            raise ValueError(f'engine="onnx" runs on the CPU, and the model is on {model.device}.')
        self.model = model
        self.uses_onnx = engine != "torch" and model.device.type == "cpu"
        self._made: dict[tuple[bool, int], tuple[Backend, list[torch.Tensor], list[tuple[int, int]]]] = {}
        self._lock = threading.Lock()

    def get(self, pair: LanguagePair, settings: SearchSettings | None = None) -> Backend:
        """The back end for a search with these settings, or for left-to-right passes."""
        if not self.uses_onnx:
            return TorchBackend(self.model)
        parts = settings is not None and settings.num_segments > 1, len(self.model.domains)
        with self._lock:
            made = self._made.get(parts)
            if made is None or made[2] != [*map(stamp, made[1])]:
                weights: list[torch.Tensor] = [*self.model.parameters()]
                made = load_engine(self.model, pair, settings), weights, [*map(stamp, weights)]
                self._made[parts] = made
            return made[0]


def check_engine(engine: str) -> None:
    if engine not in ENGINES:
        raise ValueError(f"Unknown engine {engine!r}. The engines are: {', '.join(ENGINES)}.")
