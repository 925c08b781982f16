"""Makes Transformers know our models and the translation task."""

from transformers import AutoConfig, AutoModelForSeq2SeqLM

from .modeling.config import AbreastConfig
from .modeling.model import AbreastForTranslation

# One config type serves them all. The Auto class picks by a checkpoint's `architectures`, or else takes the first.
MODELS = (AbreastForTranslation,)


def register() -> None:
    AutoConfig.register(AbreastConfig.model_type, AbreastConfig, exist_ok=True)
    AutoModelForSeq2SeqLM.register(AbreastConfig, MODELS, exist_ok=True)
