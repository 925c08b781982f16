"""What all our trainers share: a loss that is right under accumulation and on many processes, and safe evaluation."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import Seq2SeqTrainer, Seq2SeqTrainingArguments

from abreast.hub_cards.card import build_card
from abreast.modeling.model import IGNORED

from .collator import SimilarLengths

Batch = dict[str, Any]

_CARD_SETTINGS = ("learning_rate", "per_device_train_batch_size", "gradient_accumulation_steps", "seed")


def option(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


@dataclass
class AbreastTrainingArguments(Seq2SeqTrainingArguments):
    """`Seq2SeqTrainingArguments`, with one addition. Subclasses set each method's own defaults."""

    auto_bf16: bool = field(
        default=True,
        metadata={"help": "Compute in bfloat16 where the hardware has instructions for it. Weights stay as they are."},
    )

    use_cpu: bool = field(default=False, metadata={"help": "Train on the CPU, though there is a GPU."})
    dataloader_pin_memory: bool = field(default=True, metadata={"help": "Pin batches in memory, for a GPU."})
    ddp_find_unused_parameters: bool = field(default=True, metadata={"help": "Let a process leave weights unused."})

    def __post_init__(self) -> None:
        # Without it, processes started for CPU training would each train alone.
        self.use_cpu = self.use_cpu or not torch.accelerator.is_available()
        self.dataloader_pin_memory = self.dataloader_pin_memory and not self.use_cpu
        self.remove_unused_columns = False  # Our collators read columns that `forward` does not name.
        super().__post_init__()
        if self.use_cpu and (self.bf16 or (self.auto_bf16 and _has_bf16(torch.device("cpu")))):
            _limit_kernel_caches()

    def check_shares(self, *names: str) -> None:
        for name in names:
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must lie between 0 and 1, not {getattr(self, name)}.")

    def check_least(self, **bounds: float) -> None:
        for name, least in bounds.items():
            if not getattr(self, name) >= least:
                raise ValueError(f"{name} must be {least} or more, not {getattr(self, name)}.")


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _limit_kernel_caches() -> None:
    """oneDNN keeps a bfloat16 kernel for each shape. Batches seldom repeat one, and the kept ones fragment the heap.

    The limits are read at the first such product, so they are set with the arguments, before any model runs.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "16")


@contextmanager
def _forward_replaced(module: nn.Module, replacement: Any) -> Iterator[None]:
    """Has the next call of `module` run `replacement`, inside which the module is itself again."""
    own = vars(module).get("forward")

    def restore() -> None:
        vars(module).pop("forward", None)
        if own is not None:
            vars(module)["forward"] = own

    def once() -> Any:
        restore()
        return replacement()

    vars(module)["forward"] = once
    try:
        yield
    finally:
        restore()


@contextmanager
def _frozen_in_bf16(module: nn.Module, copies: dict[Tensor, tuple[int, nn.Parameter]]) -> Iterator[None]:
    """Lends frozen linear maps a bfloat16 matrix, kept in `copies`. Autocast would make a new one at every use."""
    frozen = [(part, part.weight) for part in module.modules() if isinstance(part, nn.Linear)]
    frozen = [(part, weight) for part, weight in frozen if not weight.requires_grad]
    for part, weight in frozen:
        if weight not in copies or copies[weight][0] != weight._version:
            copies[weight] = weight._version, nn.Parameter(weight.bfloat16(), requires_grad=False)
        part.weight = copies[weight][1]
    try:
        yield
    finally:
        for part, weight in frozen:
            part.weight = weight


class AbreastTrainer(Seq2SeqTrainer):
    """A subclass writes `summed_losses`, and may override `prepare_part`, `count_items` and `generation_inputs`."""

    arguments_class: type[AbreastTrainingArguments] = AbreastTrainingArguments

    def __init__(self, model: nn.Module | None = None, args: Any = None, *others: Any, **options: Any) -> None:
        args = self.arguments_class() if args is None else args
        if not isinstance(args, self.arguments_class):
            raise ValueError(f"{type(self).__name__} needs {self.arguments_class.__name__}, not {type(args).__name__}.")
        super().__init__(model, args, *others, **options)
        if self.compute_loss_func is not None:
            raise ValueError(f"{type(self).__name__} has its own loss, and cannot use compute_loss_func.")
        if args.n_gpu > 1:
            raise ValueError("To train on several GPUs, start one process for each, with `accelerate launch`.")
        self.label_smoother = None  # It would discard our loss. `summed_losses` smooths.
        self.loss_is_scaled_for_ga = True
        self._logged_sums: dict[str, Any] = defaultdict(float)
        self._logged_items: Any = 0
        self.rate_scales: dict[str, float] = {}  # What the learning rate is multiplied by, for these parameters.
        self._bf16_copies: dict[Tensor, tuple[int, nn.Parameter]] = {}

    def summed_losses(self, model: Any, batch: Batch) -> Mapping[str, Tensor]:
        """The named, weighted parts of the loss, each summed over the batch. `model` is unwrapped."""
        raise NotImplementedError

    def count_items(self, batch: Batch) -> Tensor | int:
        """The batch's share of what the summed losses are divided by."""
        return batch["labels"].ne(IGNORED).sum()

    def generation_inputs(self, batch: Batch) -> Batch:
        """What `generate` may see of an evaluation batch: never the reference."""
        return {name: batch[name] for name in ("input_ids", "attention_mask") if name in batch}

    @staticmethod
    def start_options(start: Sequence[int] | None) -> Batch:
        """The options by which `generate` begins with these tokens, which name the target language in some families."""
        return dict(zip(("decoder_start_token_id", "forced_bos_token_id"), start or (), strict=False))

    def random_for(self, example: list[int]) -> np.random.Generator:
        """Random numbers for one example at this step: the same in any batch, on any process and after a resume."""
        step = self.state.global_step if self.model.training else 0
        return np.random.default_rng([self.args.seed, step, hash(tuple(example)) % 2**32])

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        args, dataset = self.args, self.train_dataset if train_dataset is None else train_dataset
        if args.train_sampling_strategy != "group_by_length" or not hasattr(dataset, "__len__"):
            return super()._get_train_sampler(train_dataset)
        return SimilarLengths(*self.sampler_settings(dataset))

    def sampler_settings(self, dataset: Any) -> tuple[list[tuple[int, int]], int, int]:
        """The arguments of `SimilarLengths`."""
        args = self.args
        lengths = [(len(row.get("input_ids", ())), len(row.get("labels", ()))) for row in dataset]
        return lengths, self.update_size, args.seed if args.data_seed is None else args.data_seed

    @property
    def update_size(self) -> int:
        return self.args.train_batch_size * self.args.gradient_accumulation_steps * self.args.world_size

    @property
    def may_use_bf16(self) -> bool:
        return self.args.auto_bf16 and _has_bf16(self.args.device)

    def prepare(self, dataset: Any) -> Any:
        """A data set, or each of several by name, as the collator takes it."""
        if dataset is None or isinstance(dataset, dict):
            return dataset and {name: self.prepare(part) for name, part in dataset.items()}
        return self.prepare_part(dataset)

    def prepare_part(self, dataset: Any) -> Any:
        return dataset

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        return super().get_eval_dataloader(
            eval_dataset if isinstance(eval_dataset, str) else self.prepare(eval_dataset)
        )

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        return super().get_test_dataloader(self.prepare(test_dataset))

    def _get_num_items_in_batch(self, batch_samples: list[Batch], device: torch.device) -> Tensor | None:
        """The items in one update, per process, since the processes' gradients are averaged."""
        if not batch_samples:
            return None
        count = torch.as_tensor(sum(self.count_items(batch) for batch in batch_samples), device=device).float()
        return self.accelerator.reduce(count, "mean")

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        inner = self.accelerator.unwrap_model(model, keep_torch_compile=False)

        def run() -> dict[str, Tensor]:
            if not self.may_use_bf16 or self.accelerator.mixed_precision != "no":
                with self.accelerator.autocast():
                    return dict(self.summed_losses(inner, inputs))
            with torch.autocast(self.args.device.type, torch.bfloat16), _frozen_in_bf16(inner, self._bf16_copies):
                return dict(self.summed_losses(inner, inputs))

        # Gradients are shared between processes only for work done inside a call of the wrapped model.
        with _forward_replaced(inner, run):
            parts = model()
        own_items = self.count_items(inputs)
        if inner.training:
            self._logged_items += own_items
            for name, part in parts.items():
                self._logged_sums[name] += part.detach()
        items = own_items if num_items_in_batch is None else num_items_in_batch
        loss = sum(parts.values()) / torch.as_tensor(items).clamp(min=1)
        return (loss, parts) if return_outputs else loss

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "loss" in logs and len(self._logged_sums) > 1:
            items = max(float(self._logged_items), 1)
            logs |= {f"{name}_loss": float(total) / items for name, total in self._logged_sums.items()}
            self._logged_sums.clear()
            self._logged_items = 0
        super().log(logs, start_time)

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self.optimizer is not None:
            return self.optimizer
        optimizer = super().create_optimizer(model)
        names = {weight: name for name, weight in self.model.named_parameters()}
        groups = []
        for group in optimizer.param_groups:
            by_scale = defaultdict(list)
            for weight in group["params"]:
                by_scale[self.rate_scales.get(names[weight], 1.0)].append(weight)
            for scale, same in by_scale.items():
                groups.append(group | {"params": same, "lr": group["lr"] * scale, "rate_scale": scale})
        optimizer.param_groups = groups
        return optimizer

    def _get_learning_rate(self) -> float:
        """For the logs: the rate that was asked for, and not the first weight's own."""
        return super()._get_learning_rate() / (self.optimizer.param_groups[0].get("rate_scale") or 1)

    @torch.no_grad()
    def prediction_step(
        self, model: nn.Module, inputs: Batch, prediction_loss_only: bool, ignore_keys: Any = None, **options: Any
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        """Unlike the stock method, this leaves the generation config alone and sets no limit of 20 tokens."""
        inputs = self._prepare_inputs(inputs)
        labels = inputs.get("labels")
        loss = None if labels is None else self.compute_loss(model, inputs)
        if prediction_loss_only or not self.args.predict_with_generate:
            return loss, None, None
        options = options or getattr(self, "_gen_kwargs", {})
        options = {name: value for name, value in options.items() if value is not None}
        generation = self.model.generation_config
        if not (
            {"max_length", "max_new_tokens"} & options.keys() or generation.max_length or generation.max_new_tokens
        ):
            options["max_new_tokens"] = self.generation_limit(inputs["input_ids"].shape[1])
        return loss, self.model.generate(**self.generation_inputs(inputs), **options), labels

    def create_model_card(
        self,
        model_name: str | None = None,
        license: str | None = None,
        tags: str | list[str] | None = None,
        dataset: str | None = None,
    ) -> None:
        """Writes README.md in the output folder. It holds no path of this machine and none of the training text."""
        if not self.is_world_process_zero():
            return
        args = self.args
        own = {item.name for item in fields(args)} - {item.name for item in fields(Seq2SeqTrainingArguments)}
        values = {name: getattr(args, name) for name in (*sorted(own), *_CARD_SETTINGS)}
        settings: dict[str, object] = {"data": dataset} if dataset else {}
        if hasattr(self.train_dataset, "__len__"):
            settings["pairs"] = len(self.train_dataset)
        settings |= {name: value for name, value in values.items() if value is not None and "/" not in str(value)}
        last: dict[str, float] = next(
            (entry for entry in reversed(self.state.log_history) if "eval_runtime" in entry), {}
        )
        measured = [name for name in last if name.startswith("eval_") and not name.endswith(("time", "_second"))]
        build_card(
            self.model.config,
            self.hub_model_id or model_name or Path(args.output_dir).name,
            languages=[getattr(args, name, None) for name in ("src_lang", "tgt_lang")],
            license=license,
            tags=[tags] if isinstance(tags, str) else tags or (),
            dataset=dataset,
            settings=settings | {"steps": self.state.global_step},
            results={name.removeprefix("eval_"): last[name] for name in measured},
        ).save(Path(args.output_dir, "README.md"))

    def generation_limit(self, source_length: int) -> int:
        config, limit = self.model.config, 3 * source_length + 20
        return limit if config.relative_buckets else min(limit, config.max_positions - 1)

    def evaluation_loop(self, *arguments: Any, **options: Any) -> Any:
        """Batches are joined with -100, which no tokenizer decodes. Predictions get the pad token in its place."""

        def padded(predictions: Any) -> Any:
            if predictions is not None and self.args.predict_with_generate:
                predictions[predictions == IGNORED] = self.model.config.pad_token_id
            return predictions

        def measure(prediction: Any, **extras: Any) -> dict[str, float]:
            padded(prediction.predictions)
            return compute_metrics(prediction, **extras)

        compute_metrics: Any = self.compute_metrics  # type: ignore[has-type]
        self.compute_metrics = compute_metrics and measure
        try:
            output = super().evaluation_loop(*arguments, **options)
        finally:
            self.compute_metrics = compute_metrics
        padded(output.predictions)
        return output
