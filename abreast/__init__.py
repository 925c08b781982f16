"""Fast, word-aligned translation for Transformers checkpoints. Importing it registers our models and pipeline."""

from importlib import import_module
from typing import Any

from . import registration
from .documents import project_spans
from .modeling.config import AbreastConfig
from .modeling.dtn import DTNForMultiDomainTranslation
from .modeling.model import AbreastForTranslation
from .modeling.recoversat import RecoverSATForTranslation
from .pipeline import TranslationPipeline

__all__ = [
    "AbreastConfig",
    "AbreastForTranslation",
    "DTNForMultiDomainTranslation",
    "RecoverSATForTranslation",
    "TranslationPipeline",
    "project_spans",
]

# Names whose modules are slow to import, and that translating does not need.
_LAZY: dict[str, str] = {
    "Aligner": ".alignment.aligner",
    "Alignment": ".alignment.result",
    "AlignmentHead": ".modeling.alignment_head",
    "AlignmentTrainer": ".trainers.alignment",
    "AlignmentTrainingArguments": ".trainers.alignment_arguments",
    "AlignmentHeadConfig": ".modeling.alignment_head",
    "DTNTrainer": ".trainers.dtn",
    "DTNTrainingArguments": ".trainers.dtn_arguments",
    "RecoverSATTrainer": ".trainers.recoversat",
    "RecoverSATTrainingArguments": ".trainers.recoversat_arguments",
}

registration.register()


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'abreast' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *_LAZY]
