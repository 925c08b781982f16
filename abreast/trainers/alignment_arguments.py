"""The settings of `AlignmentTrainer`."""

from dataclasses import dataclass
from typing import Any

from ..alignment.links import check_choice
from .base import AbreastTrainingArguments, option

_FROZEN = {"learning_rate": 5e-3, "per_device_train_batch_size": 8}
_JOINT = {"learning_rate": 1e-3, "per_device_train_batch_size": 16}

# The defaults that differ by what is trained.
KINDS: dict[str, dict[str, Any]] = {
    "head": _FROZEN,
    "eam": _FROZEN | {"learning_rate": 2e-2, "per_device_train_batch_size": 16},
    "joint": _JOINT | {"alignment_layer": -2, "alignment_weight": 0.05, "full_context": True},
    "guided": _JOINT | {"alignment_layer": -1, "alignment_weight": 0.1, "full_context": False},
}
_JOINT_ONLY = ("alignment_layer", "alignment_weight", "full_context")


@dataclass
class AlignmentTrainingArguments(AbreastTrainingArguments):
    """What alignment adds to `Seq2SeqTrainingArguments`, and the stock settings whose defaults it changes."""

    src_lang: str | None = option(None, "The source language, for a model that knows several.")
    tgt_lang: str | None = option(None, "The target language, for a model that knows several.")
    kind: str = option(
        "head",
        "'head' or 'eam' trains that on the frozen translator. 'joint' trains the translator, and one of its attention "
        "heads to align (Garg et al.). 'guided' is 'joint' with Marian's settings.",
    )
    links_base: int = option(0, "The number of a sentence's first word in the links: 0 or 1.")
    links_count: str = option(
        "spaces", "What given links count in a string: the words between 'spaces', or those that the 'aligner' finds."
    )
    engine: str = option("auto", "What runs the frozen translator and labels text: 'auto', 'onnx' or 'torch'.")
    head_layers: int | None = option(None, "The decoder layers that a new head reads. By default, the lower half.")
    alignment_layer: int | None = option(None, "The supervised layer: -2 for 'joint', -1 for 'guided'.")
    attention_head: int = option(0, "The supervised head in that layer.")
    alignment_weight: float | None = option(None, "Of the alignment loss: 0.05 for 'joint', 0.1 for 'guided'.")
    full_context: bool | None = option(
        None, "Take the alignment loss from a second pass that sees the whole target. On for 'joint'."
    )

    learning_rate: float | None = option(  # type: ignore[assignment]
        None, "0.005 for 'head' and 0.02 for 'eam'. Jointly 0.001, times the scale of each of a checkpoint's matrices."
    )
    per_device_train_batch_size: int | None = option(None, "8 for 'head', and otherwise 16.")  # type: ignore[assignment]
    num_train_epochs: float = option(-1, "Passes over the training set. By default one, or more over a small set.")
    warmup_steps: float = option(0.1, "Steps of warm-up, or below 1 their share of all steps.")
    weight_decay: float = option(0.01, "AdamW's weight decay.")
    train_sampling_strategy: str = option("group_by_length", "'group_by_length', 'random' or 'sequential'.")
    logging_steps: float = option(100, "Steps between logs.")
    save_total_limit: int | None = option(2, "How many checkpoints to keep.")

    @property
    def is_joint(self) -> bool:
        return self.kind in ("joint", "guided")

    def __post_init__(self) -> None:
        check_choice("kind of alignment training", self.kind, KINDS)
        check_choice("links_count", self.links_count, ("spaces", "aligner"))
        for name in ("head_layers",) if self.is_joint else _JOINT_ONLY:
            if getattr(self, name) is not None:
                raise ValueError(f"{name} does not apply to the kind {self.kind!r}.")
        for name, default in KINDS[self.kind].items():
            if getattr(self, name) is None:
                setattr(self, name, default)
        if (self.alignment_weight or 0) < 0:
            raise ValueError(f"alignment_weight must be 0 or more, not {self.alignment_weight}.")
        super().__post_init__()
