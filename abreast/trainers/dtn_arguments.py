"""The settings of `DTNTrainer`."""

from dataclasses import dataclass

from .base import AbreastTrainingArguments, option

DISTILLATIONS = ("word", "sequence", "both")


@dataclass
class DTNTrainingArguments(AbreastTrainingArguments):
    """What domains add to `Seq2SeqTrainingArguments`, and the stock settings whose defaults they change."""

    src_lang: str | None = option(None, "The source language, for a model that knows several.")
    tgt_lang: str | None = option(None, "The target language, for a model that knows several.")
    train_base: bool | None = option(
        None, "Train the shared layers too. By default yes, unless the model has segments or domains outside the data."
    )
    transformations: bool = option(True, "If false, no domain is added or used: plain fine-tuning on their mixture.")
    sampling_power: float = option(0.7, "A domain is drawn in proportion to its share of the rows to this power.")
    general_share: float = option(0.1, "With --train-base, the share of rows that train the general path.")
    distillation: str = option("word", "How teachers teach, if there are any: 'word', 'sequence' or 'both'.")
    distillation_weight: float = option(0.1, "At word level, the teacher's share of each target distribution.")
    adversary_weight: float = option(0.0, "Of the adversary's entropy before the transformation. The paper has 0.1.")
    specific_weight: float = option(0.0, "Of the specific classifier's loss after it. The paper has 1.")
    phase_steps: int = option(
        0, "Steps for the translator, then as many for the adversary, in turn. With 0, every step has both phases."
    )
    domain_rate: float = option(4.0, "For a checkpoint, how many times faster than the shared layers a domain learns.")
    muon: bool = option(True, "Train the domains' matrices with Muon. If false, --optim trains them like the rest.")
    dropout: bool | None = option(None, "Use the model's dropout. By default, for a new model or over 2 epochs.")

    learning_rate: float = option(2e-3, "For a checkpoint, each weight's rate is this times its natural scale.")
    num_train_epochs: float = option(2, "Passes over the training set.")
    per_device_train_batch_size: int = option(24, "Sentences in a batch.")
    per_device_eval_batch_size: int = option(32, "Sentences in an evaluation batch.")
    warmup_steps: float = option(0.05, "Steps of warm-up, or below 1 their share of all steps.")
    adam_beta2: float = option(0.98, "Adam's second decay rate.")
    max_grad_norm: float = option(0.0, "Gradients are not clipped by default: that would tie the domains together.")
    predict_with_generate: bool = option(True, "Translate the evaluation set, and log each domain's BLEU.")
    logging_steps: float = option(100, "Steps between logs.")
    save_total_limit: int | None = option(2, "How many checkpoints to keep.")

    def __post_init__(self) -> None:
        if self.distillation not in DISTILLATIONS:
            raise ValueError(f"Unknown distillation {self.distillation!r}. Known: {', '.join(DISTILLATIONS)}.")
        self.check_shares("sampling_power", "general_share", "distillation_weight", "label_smoothing_factor")
        self.check_least(adversary_weight=0, specific_weight=0, phase_steps=0, domain_rate=0)
        super().__post_init__()
