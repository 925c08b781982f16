"""Makes Transformers know our models and the translation task."""

from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM, pipelines

from abreast_launcher.arguments import DEFAULT_MODEL

from .alignment.generation import add_alignments
from .modeling.alignment_head import AlignmentHead, AlignmentHeadConfig
from .modeling.config import AbreastConfig
from .modeling.dtn import DTNForMultiDomainTranslation
from .modeling.model import AbreastForTranslation
from .modeling.recoversat import RecoverSATForTranslation
from .pipeline import Checkpoint, TranslationPipeline
from .tokenization.languages import task_languages

# One config type serves them all. The Auto class picks by a checkpoint's `architectures`, or else takes the first.
MODELS = (AbreastForTranslation, RecoverSATForTranslation, DTNForMultiDomainTranslation)


class _TaskAliases(dict[str, str]):
    """Also sends every "translation_xx_to_yy" to "translation"."""

    def __contains__(self, task: object) -> bool:
        return super().__contains__(task) or task_languages(str(task)) is not None

    def __missing__(self, task: str) -> str:
        if task not in self:
            raise KeyError(task)
        return "translation"


def register() -> None:
    AutoConfig.register(AbreastConfig.model_type, AbreastConfig, exist_ok=True)
    AutoModelForSeq2SeqLM.register(AbreastConfig, MODELS, exist_ok=True)
    AutoConfig.register(AlignmentHeadConfig.model_type, AlignmentHeadConfig, exist_ok=True)
    AutoModel.register(AlignmentHeadConfig, AlignmentHead, exist_ok=True)
    AbreastForTranslation.add_alignments = add_alignments

    registry = pipelines.PIPELINE_REGISTRY
    # The name of our own works even if a later Transformers guards "translation" in some new way.
    for task in ("abreast-translation", "translation"):
        registry.register_pipeline(task, TranslationPipeline, Checkpoint, {"model": (DEFAULT_MODEL, "main")}, "text")
    # These two are internals of Transformers, and this is the one place that touches them.
    pipelines.REMOVED_TASKS.pop("translation", None)
    registry.task_aliases = _TaskAliases(registry.task_aliases)
