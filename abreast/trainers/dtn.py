"""Teaches one translator several domains."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor
from torch.func import functional_call

from ..metrics.translation import score_translations
from ..modeling.addons import is_base_weight
from ..modeling.backend import unpad
from ..modeling.domain_choice import DomainChoice
from ..modeling.domains import GENERAL, is_trained
from ..modeling.domains_setup import add_domains, note_languages, set_classifiers
from ..modeling.model import IGNORED, AbreastForTranslation
from ..modeling.routing import FRAME, count_tokens
from ..tokenization.languages import LanguagePair
from .base import AbreastTrainer, Batch
from .domain_data import TaughtCollator, domain_column
from .domain_sampler import DomainSampler
from .dtn_arguments import DTNTrainingArguments
from .losses import Candidates, token_losses
from .muon import use_muon
from .pairs import tokenize_pairs
from .rates import domain_scales
from .teachers import Teacher, match_teachers, teach

_UNSEEN_SHARE = 0.005  # If new target tokens are rarer than this, the softmax can do without them.
_FEWEST_TOKENS = 8000
_FULL_RATE_UPDATES = 100  # With fewer, a new layer has no time to recover from large first steps, so they are smaller.


class DTNTrainer(AbreastTrainer):
    """A data set has a `domain` for each row, and `source` and `target` texts or else `input_ids` and `labels`.

    A model without domains gets those of the training set. `teachers` gives a domain a model with the same vocabulary,
    or its name. They are asked once, before training, and are not kept.
    """

    arguments_class = DTNTrainingArguments

    def __init__(
        self,
        model: AbreastForTranslation,
        args: DTNTrainingArguments | None = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        *,
        teachers: Mapping[str, Teacher] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(model, AbreastForTranslation):
            raise ValueError(f"Load the model with DTNForMultiDomainTranslation, not {type(model).__name__}.")
        super().__init__(
            model, args, data_collator or TaughtCollator(model.config.pad_token_id), None, eval_dataset,
            processing_class, **options,
        )  # fmt: skip
        args = self.args
        self.languages: Any = processing_class and LanguagePair(
            processing_class, model.config, model.generation_config, args.src_lang, args.tgt_lang
        )
        self.train_dataset: Any = self._tokenized(train_dataset)
        self.names: list[str] = [*dict.fromkeys(self.train_dataset["domain"][:])] if self.train_dataset else []
        if args.transformations and not model.domains:
            add_domains(model, self.names, args.seed)
        self.choice = DomainChoice(model)
        self._indices(self.names)
        self.eval_dataset = self.prepare(eval_dataset)
        self._tallies: Counter[str] = Counter()
        self.frozen, self.common = True, None
        if self.train_dataset is not None:
            teachers = match_teachers(teachers or {}, self.names)
            self._choose_weights(model)
            if teachers:
                self.train_dataset = teach(model, self.languages, self.train_dataset, teachers, args.distillation)
            self._describe_domains(model)
            self.common = self._common_tokens()
        self.rate_scales = domain_scales(
            model, args.domain_rate * min(self._updates_per_domain() / _FULL_RATE_UPDATES, 1)
        )

    def _updates_per_domain(self) -> float:
        args = self.args
        updates = len(self.train_dataset or ()) * args.num_train_epochs / self.update_size
        return (args.max_steps if args.max_steps > 0 else updates) / max(len(self.names), 1)

    def _tokenized(self, dataset: Any) -> Dataset | None:
        if dataset is None:
            return None
        dataset = dataset if hasattr(dataset, "__len__") else list(dataset)
        if not len(dataset):
            raise ValueError("The data set is empty.")
        domains = domain_column(dataset, self.model.config.domains or ())
        rows = (dict(row, domain=domain) for row, domain in zip(dataset, domains, strict=True))
        if "input_ids" in dataset[0]:
            kept = [name for name in ("input_ids", "labels", "domain") if name in dataset[0]]
            return Dataset.from_list([{name: row[name] for name in kept} for row in rows])
        if not self.languages:
            raise ValueError("To train on texts, pass the tokenizer as processing_class.")
        return tokenize_pairs(self.model, self.languages, rows, links=False)

    def prepare_part(self, dataset: Any) -> Any:
        """Tokenizes a data set of texts, and checks its domains."""
        prepared = self._tokenized(dataset)
        assert prepared is not None
        self._indices(prepared.unique("domain"))
        return prepared

    def _indices(self, names: list[str]) -> list[int]:
        return [self.choice.index(name) if self.args.transformations else GENERAL for name in names]

    def _choose_weights(self, model: AbreastForTranslation) -> None:
        args = self.args
        others = (
            domain for name, domain in zip(self.choice.names, model.domains, strict=True) if name not in self.names
        )
        has_other_parts = model.segments is not None or any(map(is_trained, others))
        self.frozen = has_other_parts and args.transformations if args.train_base is None else not args.train_base
        if self.frozen and (args.adversary_weight or not args.transformations):
            raise ValueError("The adversary and plain fine-tuning change the shared layers, so they need --train-base.")
        set_classifiers(model, self.names if args.adversary_weight or args.specific_weight else None, args.seed)
        own = tuple(f"domains.{index}." for index in self._indices(self.names))
        # A checkpoint's embeddings are most of its size and need no tuning, and so they stay as they are.
        shared = ("encoder.", "decoder.") if model.config.family else ""
        for name, weight in model.named_parameters():
            is_shared = not self.frozen and is_base_weight(name) and name.startswith(shared)
            weight.requires_grad_(is_shared or name.startswith((*own, "domain_classifiers.")))

    def _describe_domains(self, model: AbreastForTranslation) -> None:
        """Gives the router each domain's tokens, and the config its languages."""
        if not self.args.transformations:
            return
        languages, config = self.languages, model.config
        frame = languages.source_lead + languages.source_tail if languages else [config.eos_token_id]
        sources, domains = self.train_dataset["input_ids"][:], self.train_dataset["domain"][:]
        for name, index in zip(self.names, self._indices(self.names), strict=True):
            own = (source for source, domain in zip(sources, domains, strict=True) if domain == name)
            known, counts = model.domains[index].get_buffer("token_counts"), count_tokens(own, frame, config.vocab_size)
            # What earlier runs counted stays. The larger count, and not the sum, so that the same rows count once.
            known.copy_(torch.where(model.tensor(counts) == FRAME, FRAME, known.maximum(model.tensor(counts))))
        note_languages(model, self.names, languages and (languages.src_lang, languages.tgt_lang))

    def _common_tokens(self) -> np.ndarray | None:
        """The tokens of a large corpus's targets. In a small one, the model's wrong choices would not be among them."""
        counts = np.bincount(np.concatenate([*{*map(tuple, self.train_dataset["labels"][:])}]).clip(min=0))
        is_large = np.count_nonzero(counts == 1) < _UNSEEN_SHARE * counts.sum()
        is_varied = np.count_nonzero(counts) >= _FEWEST_TOKENS
        return np.flatnonzero(counts) if self.model.config.family and is_large and is_varied else None

    def create_optimizer(self, model: torch.nn.Module | None = None) -> torch.optim.Optimizer:
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(model)
        if is_new and self.args.muon:
            matrices = (weight for weight in self.model.domains.parameters() if weight.ndim == 2)
            use_muon(optimizer, matrices, torch.bfloat16 if self.may_use_bf16 else torch.float32)
        return optimizer

    def _get_train_sampler(self, train_dataset: Any = None) -> DomainSampler:
        dataset = self.train_dataset if train_dataset is None else train_dataset
        return DomainSampler(dataset["domain"][:], self.args.sampling_power, *self.sampler_settings(dataset))

    def generation_inputs(self, batch: Batch) -> Batch:
        domains = {"domain": batch["domain"]} if self.args.transformations else {}
        return super().generation_inputs(batch) | domains | self.start_options(self.languages and self.languages.start)

    def phases(self) -> tuple[bool, bool]:
        """Whether this step trains the translator, and whether it trains the adversary."""
        args = self.args
        if not (args.adversary_weight and args.phase_steps and self.model.training):
            return True, bool(args.adversary_weight)
        is_adversary = self.state.global_step // args.phase_steps % 2 == 1
        return not is_adversary, is_adversary

    def summed_losses(self, model: AbreastForTranslation, batch: Batch) -> Mapping[str, Tensor]:
        args, training = self.args, model.training
        dropout = not model.config.family or args.num_train_epochs > 2 if args.dropout is None else args.dropout
        for part in (model.encoder, model.decoder, model.domains):
            part.train(training and dropout)
        translator_phase, adversary_phase = self.phases()
        mask = batch["attention_mask"].bool().cpu().numpy()
        with torch.set_grad_enabled(translator_phase and torch.is_grad_enabled()):
            shared = model.encode_source(batch["input_ids"], batch["attention_mask"])
        losses, domains = {}, self._indices(batch["domain"])
        if adversary_phase:
            losses["adversary"] = self._classifier_loss("adversary", shared.detach(), batch, domains)
        if not translator_phase:
            return losses

        if training and not self.frozen:
            sources = unpad(batch["input_ids"], batch["attention_mask"], model.config.pad_token_id)
            general = (self.random_for(source).random() < args.general_share for source in sources)
            domains = [GENERAL if is_general else domain for domain, is_general in zip(domains, general, strict=True)]
        states = model.transform_source(shared, mask, domains)
        losses |= self._translation_losses(model, batch, states, mask, domains)
        if args.specific_weight:
            losses["specific"] = args.specific_weight * self._classifier_loss("specific", states, batch, domains)
        if args.adversary_weight:
            adversary = model.domain_classifiers["adversary"]  # type: ignore[index]
            fixed = {name: weight.detach() for name, weight in adversary.named_parameters()}
            scores = functional_call(adversary, fixed, (shared, batch["attention_mask"]))
            losses["entropy"] = args.adversary_weight * (scores.exp() * scores).sum(1).mul(_lengths(batch)).sum()
        # `eval_loss` may choose the best checkpoint, which a better adversary does not make.
        return losses if training else {"translation": losses["translation"]}

    def _translation_losses(
        self, model: AbreastForTranslation, batch: Batch, states: Tensor, mask: np.ndarray, domains: list[int]
    ) -> dict[str, Tensor]:
        labels, weight = batch["labels"].cpu().numpy(), self.args.distillation_weight
        tokens = model.prepare_decoder_input_ids_from_labels(batch["labels"])
        rows, columns = (labels != IGNORED).nonzero()
        own = [labels, np.where(mask, batch["input_ids"].cpu().numpy(), IGNORED)]  # Copying the source must cost.
        if is_taught := "taught_tokens" in batch:
            shares = batch["taught_shares"]
            own.append(batch["taught_tokens"].masked_fill(shares == 0, IGNORED).flatten(1).cpu().numpy())
        candidates = Candidates.of(model, self.common if model.training else None, np.concatenate(own, 1))
        decoded = model.decode_target(tokens, states, mask, domains)[rows, columns]
        scores = candidates.log_probabilities(model, decoded, rows, False)
        wanted = model.tensor(candidates.columns[labels[rows, columns]])
        losses, _ = token_losses(scores, wanted, None, None, self.args.label_smoothing_factor, candidates.common)
        if not is_taught:
            return {"translation": losses.sum()}
        shares = weight * shares[rows, columns]
        taught = scores.gather(1, model.tensor(candidates.columns[batch["taught_tokens"].cpu().numpy()[rows, columns]]))
        return {"translation": ((1 - shares.sum(1)) * losses).sum(), "distillation": -(shares * taught).sum()}

    def _classifier_loss(self, name: str, states: Tensor, batch: Batch, domains: list[int]) -> Tensor:
        """A sentence counts once for each target token, as it does in the translation loss."""
        model = self.model
        classes = [self.names.index(domain) if domain in self.names else IGNORED for domain in batch["domain"]]
        wanted = torch.tensor(classes, device=states.device)
        if name == "specific":
            wanted[[row for row, domain in enumerate(domains) if domain == GENERAL]] = IGNORED
        scores = model.domain_classifiers[name](states, batch["attention_mask"])
        prefix = "" if model.training else "eval_"
        self._tallies[f"{prefix}{name}_right"] += int((scores.argmax(1) == wanted).sum())
        self._tallies[f"{prefix}{name}_rows"] += int((wanted != IGNORED).sum())
        return (torch.nn.functional.nll_loss(scores, wanted, reduction="none") * _lengths(batch)).sum()

    def _accuracies(self, prefix: str) -> dict[str, float]:
        """Each classifier's, since this was last called."""
        tallies = {
            name: [self._tallies.pop(f"{prefix}{name}_{count}", 0) for count in ("right", "rows")]
            for name in ("adversary", "specific")
        }
        return {f"{name}_accuracy": right / rows for name, (right, rows) in tallies.items() if rows}

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        super().log(logs | self._accuracies("") if "loss" in logs else logs, start_time)

    def evaluation_loop(self, dataloader: Any, *arguments: Any, metric_key_prefix: str = "eval", **options: Any) -> Any:
        """Adds each classifier's accuracy, each domain's BLEU, and the mean of those."""
        if self.args.predict_with_generate and not self.args.prediction_loss_only:
            options["prediction_loss_only"] = False
        output = super().evaluation_loop(dataloader, *arguments, metric_key_prefix=metric_key_prefix, **options)
        figures = self._accuracies("eval_")
        if output.predictions is not None and output.label_ids is not None:
            domains = np.array(dataloader.dataset["domain"][:])
            bleu = {
                f"bleu_{name}": self._bleu(output.predictions[domains == name], output.label_ids[domains == name])
                for name in dict.fromkeys(domains.tolist())
            }
            figures |= bleu | {"bleu": float(np.mean([*bleu.values()]))}
        for name, figure in figures.items():
            output.metrics.setdefault(f"{metric_key_prefix}_{name}", figure)
        return output

    def _bleu(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        """Without a tokenizer, each token counts as a word."""
        languages, config = self.languages, self.model.config
        controls = IGNORED, config.pad_token_id, config.eos_token_id, config.decoder_start_token_id

        def text(row: np.ndarray) -> str:
            tokens = [token for token in row.tolist() if token not in controls]
            return languages.decode(tokens) if languages else " ".join(map(str, tokens))

        return score_translations([*map(text, predictions)], [*map(text, labels)], self.args.tgt_lang)["bleu"]


def _lengths(batch: Batch) -> Tensor:
    return batch["labels"].ne(IGNORED).sum(1)
