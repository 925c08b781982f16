"""The settings of `RecoverSATTrainer`."""

from dataclasses import dataclass

from .base import AbreastTrainingArguments, option

# The defaults that differ between the recipes.
RECIPES: dict[str, dict[str, float]] = {
    "anchored": {"random_splits": 0.25, "repeat_probability": 0.05, "label_smoothing_factor": 0.0},
    "paper": {"random_splits": 1.0, "repeat_probability": 0.5, "label_smoothing_factor": 0.15},
}


@dataclass
class RecoverSATTrainingArguments(AbreastTrainingArguments):
    """What RecoverSAT adds to `Seq2SeqTrainingArguments`, and the stock settings whose defaults it changes."""

    src_lang: str | None = option(None, "The source language, for a model that knows several.")
    tgt_lang: str | None = option(None, "The target language, for a model that knows several.")
    recipe: str = option("anchored", "'anchored': each segment translates a span of the source. 'paper': no spans.")
    max_segments: int = option(10, "The model will serve every K up to this.")
    train_base: bool | None = option(
        None, "Train all weights, not updates to a frozen base. By default, only for a model built from a config."
    )
    rank: int = option(64, "The rank of the updates to a frozen base's decoder.")
    narrow_from: int | None = option(
        None, "After the segments: train only a decoder of half the width, for sentences of this many or more."
    )
    random_splits: float | None = option(
        None, "The chance of cutting at random at the first step. It falls to 0 by the last. By recipe: 0.25 or 1."
    )
    repeat_probability: float | None = option(
        None, "The chance of injecting a repeated segment, which must delete itself. By recipe: 0.05 or 0.5."
    )
    distillation_weight: float = option(
        0.8, "The teacher's share of each word's target distribution. A frozen base is its own teacher."
    )
    softmax_size: int = option(
        2048, "With a frozen base, the softmax covers this many common tokens and the sentence's own. 0 for all."
    )

    learning_rate: float = option(1.5e-3, "For a checkpoint, each weight's rate is this times its natural scale.")
    label_smoothing_factor: float | None = option(None, "By recipe: 0 or 0.15.")  # type: ignore[assignment]
    num_train_epochs: float = option(-1, "Passes over the training set. By default one, or up to 4 over a small set.")
    per_device_train_batch_size: int = option(24, "Sentences in a batch.")
    warmup_steps: float = option(0.03, "Steps of warm-up, or below 1 their share of all steps.")
    adam_beta2: float = option(0.98, "Adam's second decay rate.")
    train_sampling_strategy: str = option("group_by_length", "'group_by_length', 'random' or 'sequential'.")
    logging_steps: float = option(100, "Steps between logs.")
    save_total_limit: int | None = option(2, "How many checkpoints to keep.")

    def __post_init__(self) -> None:
        if self.recipe not in RECIPES:
            raise ValueError(f"Unknown recipe {self.recipe!r}. Known: {', '.join(RECIPES)}.")
        for name, default in RECIPES[self.recipe].items():
            if getattr(self, name) is None:
                setattr(self, name, default)
        self.check_shares(*RECIPES[self.recipe], "distillation_weight")
        self.check_least(max_segments=2, rank=1, softmax_size=0)
        if self.narrow_from is not None and not 2 <= self.narrow_from <= self.max_segments:
            raise ValueError(f"narrow_from must lie between 2 and max_segments, not {self.narrow_from}.")
        if self.narrow_from is not None and self.train_base:
            raise ValueError("narrow_from trains only the narrow decoder, so it cannot go with train_base.")
        super().__post_init__()
