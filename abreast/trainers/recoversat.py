"""Teaches a translator to write segments."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm
from transformers.utils import logging

from ..modeling.backend import pad
from ..modeling.cuts import Boundaries, previous_tokens, score_cuts, source_words
from ..modeling.model import IGNORED, AbreastForTranslation
from ..modeling.search_settings import SearchSettings
from ..modeling.segments import CROSSING, DEPARTURE, LOG_LENGTH, SegmentSettings
from ..modeling.segments_setup import add_segments, is_narrow_weight, is_segment_weight
from ..tokenization.languages import LanguagePair
from ..tokenization.segments import find_word_starts, word_edges
from .base import AbreastTrainer, Batch
from .collator import PairCollator
from .losses import Candidates, token_losses
from .narrowing import make_narrow_decoder
from .packing import NOWHERE, Packed
from .pairs import tokenize_pairs
from .rates import natural_scales
from .recoversat_arguments import RecoverSATTrainingArguments
from .splitting import Pair, Splitter

logger = logging.get_logger(__name__)

_ENOUGH_PAIRS = 40_000  # A smaller set is read again until about so many pairs have been seen.
_COUNTED_PAIRS = 20_000  # Enough to know the common tokens.
_WATCHED_PAIRS = 768  # Enough to know which heads and units a narrow decoder needs.
_CUT_LOSS_WEIGHT = 0.1  # The scorer shares no weight with the decoder, so this matters only to gradient clipping.


class RecoverSATTrainer(AbreastTrainer):
    """Trains one model for every K up to `args.max_segments`, giving it segments if it has none.

    A data set has `source` and `target` texts, or else `input_ids`, `labels` and, for the anchored recipe, `links`
    between their indices. The targets should be the base's own translations, as `abreast distill` makes them.
    For a model with domains, a `domain` column says which one wrote each target.
    `teacher` is a model with the same vocabulary for word-level distillation, in place of the frozen base.
    """

    arguments_class = RecoverSATTrainingArguments

    def __init__(
        self,
        model: AbreastForTranslation,
        args: RecoverSATTrainingArguments | None = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        *,
        teacher: AbreastForTranslation | None = None,
        **options: Any,
    ) -> None:
        for given in (model, teacher or model):
            if not isinstance(given, AbreastForTranslation):
                raise ValueError(f"Load the model with RecoverSATForTranslation, not {type(given).__name__}.")
        if teacher is not None and teacher.config.output_size != model.config.output_size:
            raise ValueError("The teacher must have the model's vocabulary.")
        super().__init__(
            model, args, data_collator or PairCollator(model.config.pad_token_id), None, eval_dataset,
            processing_class, **options,
        )  # fmt: skip
        args = self.args
        trains_base = model.config.family is None if args.train_base is None else args.train_base
        self.frozen = args.narrow_from is not None or not trains_base
        self.languages = processing_class and LanguagePair(
            processing_class, model.config, model.generation_config, args.src_lang, args.tgt_lang
        )
        self.train_dataset, self.eval_dataset = self.prepare(train_dataset), self.prepare(eval_dataset)
        if args.num_train_epochs < 0:
            size = len(self.train_dataset) if hasattr(self.train_dataset, "__len__") else _ENOUGH_PAIRS
            args.num_train_epochs = min(max(_ENOUGH_PAIRS // size, 1), 4)
        self._set_up_segments(model)
        self.teacher = teacher.to(args.device).eval() if teacher else model if self.frozen else None
        self.common = self._common_tokens()
        self._set_up_narrow_decoder(model)
        learns = is_segment_weight if args.narrow_from is None else is_narrow_weight
        for name, weight in model.named_parameters():
            weight.requires_grad_(not self.frozen or learns(name))
        self.rate_scales = natural_scales(model)

    def prepare_part(self, dataset: Any) -> Any:
        """Tokenizes and links a data set of texts, and checks one of ids."""
        first = next(iter(dataset), None)
        if first is None:
            raise ValueError("The data set is empty.")
        anchors = self.args.recipe == "anchored"
        if "input_ids" not in first:
            if not self.languages:
                raise ValueError("To train on texts, pass the tokenizer as processing_class.")
            return tokenize_pairs(self.model, self.languages, dataset, links=anchors)
        if anchors and "labels" in first and "links" not in first:
            raise ValueError(
                "The anchored recipe needs `source` and `target` texts, or a `links` column beside the ids."
            )
        return dataset

    def _set_up_segments(self, model: AbreastForTranslation) -> None:
        """Segments that the model has already go on learning, if they are of the kind asked for."""
        args, config, languages = self.args, model.config, self.languages
        wanted = SegmentSettings(args.max_segments, args.recipe == "anchored", args.rank if self.frozen else 0)
        if config.num_segments > wanted.max_segments:
            raise ValueError(f"num_segments is {config.num_segments}, but max_segments is {wanted.max_segments}.")
        own = SegmentSettings(**config.segments or {})
        if args.narrow_from is not None:
            if not own.trained or own.anchors != wanted.anchors or args.narrow_from > own.max_segments:
                raise ValueError(
                    f"narrow_from needs a model whose segments are trained, by the {args.recipe} recipe and for K="
                    f"{args.narrow_from} or more. Train those first, and give the result as the model."
                )
            wanted = own
        elif model.segments is not None and own.shape() == wanted.shape():
            wanted = own
        else:
            if model.segments is not None:
                logger.warning("The model's segments have another recipe, rank or max_segments: training new ones.")
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(args.seed)
                add_segments(model, wanted)

        known: dict[str, Any]
        if languages:
            assert model.segments is not None
            tokenizer = languages.tokenizer
            source_starts = find_word_starts(tokenizer.get_vocab(), config.vocab_size)
            model.segments.word_starts.copy_(torch.from_numpy(source_starts))
            separate = getattr(tokenizer, "target_encoder", None)  # Some Marian models have two vocabularies.
            self.target_starts = find_word_starts(separate or tokenizer.get_vocab(), config.output_size)
            self.target_frame = len(languages.target_lead), len(languages.target_tail)
            names = "src_lang", "tgt_lang", "source_lead", "source_tail"
            known = {name: getattr(languages, name) for name in names} | {"start": list(languages.start)}
        else:  # Every token is a word, and both sides close with one end token.
            start = SearchSettings.from_generation_config(model.generation_config).start
            self.target_starts, self.target_frame = np.ones(config.output_size, bool), (len(start) - 1, 1)
            known = {"start": list(start), "source_tail": [config.eos_token_id]}
        self.settings = replace(wanted, trained=True, **known)
        config.segments = asdict(self.settings)

    def _set_up_narrow_decoder(self, model: AbreastForTranslation) -> None:
        """A narrow decoder goes on learning if it is asked for, and is dropped if what it builds on will change."""
        segments, first = model.segments, self.args.narrow_from
        assert segments is not None
        if self.train_dataset is None:
            return
        if first is None and segments.narrow is not None:
            logger.warning("The narrow decoder would not fit the new segments. To get one again, use narrow_from next.")
            segments.narrow = None
        elif first is not None and segments.narrow is None:
            rows = [*islice(self.train_dataset, _COUNTED_PAIRS)]
            rows = sorted(rows[:: max(len(rows) // _WATCHED_PAIRS, 1)], key=lambda row: len(row["labels"]))
            size = self.args.per_device_train_batch_size
            starts = tqdm(range(0, len(rows), size), desc="Narrowing", unit=" batches", delay=2)
            batches = (self._prepare_inputs(self.data_collator(rows[at : at + size])) for at in starts)
            model.eval().requires_grad_(False)
            losses = (self.summed_losses(model, batch)["translation"] for batch in batches)
            segments.narrow = make_narrow_decoder(model, self.settings.anchors, losses)
        self.settings = replace(self.settings, narrow_from=first)
        model.config.segments = asdict(self.settings)

    def _common_tokens(self) -> np.ndarray | None:
        """A frozen base keeps the rest of its vocabulary in order by itself."""
        size, config = self.args.softmax_size, self.model.config
        if not self.frozen or not 0 < size < config.output_size or self.train_dataset is None:
            return None
        labels = np.concatenate([row["labels"] for row in islice(self.train_dataset, _COUNTED_PAIRS)])
        counts = np.bincount(labels[labels != IGNORED], minlength=config.output_size)
        counts[config.eos_token_id] = len(labels)
        return np.sort(np.argsort(-counts, kind="stable")[:size])

    def generation_inputs(self, batch: Batch) -> Batch:
        domain = {"domain": self._domain(self.model, batch)}
        return super().generation_inputs(batch) | domain | self.start_options(self.settings.start)

    def splitter(self) -> Splitter:
        done = self.state.global_step / max(self.state.max_steps, 1) if self.model.training else 1
        chances = self.args.random_splits * (1 - done), self.args.repeat_probability * self.model.training
        return Splitter(self.settings, *chances, fewest=2 if self.frozen else 1)

    def _read(self, batch: Batch) -> tuple[list[Pair], list[np.ndarray], list[np.random.Generator]]:
        """Each row's words and links, its target with nothing around it, and its own random numbers."""
        word_starts = self.model.segments.word_starts.cpu().numpy()
        lead, tail = self.target_frame
        arrays = (batch[name].cpu().numpy() for name in ("input_ids", "attention_mask", "labels"))
        pairs, targets, randoms = [], [], []
        for row, (source, real, labels) in enumerate(zip(*arrays, strict=True)):
            if not real[0]:
                raise ValueError("RecoverSATTrainer needs sources that are padded on the right.")
            source, labels = source[real > 0], labels[labels != IGNORED]
            targets.append(labels[lead : len(labels) - tail])
            edges = source_words(source, word_starts, self.settings), word_edges(targets[-1], self.target_starts)
            anchors = self.settings.anchors
            pairs.append(
                Pair.from_token_links(*edges, batch["links"][row] - (0, lead)) if anchors else Pair(*edges, None)
            )
            randoms.append(self.random_for(source.tolist()))
        return pairs, targets, randoms

    def summed_losses(self, model: AbreastForTranslation, batch: Batch) -> Mapping[str, Tensor]:
        if self.frozen:  # Dropout costs much on a CPU, and the updates are too small to need it.
            for part in (model.encoder, model.decoder, model.domains, model.segments):
                part.eval()  # type: ignore[union-attr]
        pairs, targets, randoms = self._read(batch)
        mask = batch["attention_mask"].bool().cpu().numpy()
        states = model.encode_source(batch["input_ids"], batch["attention_mask"])

        boundaries: list[Boundaries | None] = [None] * len(pairs)
        if self.settings.anchors:
            cut_scores = score_cuts(model, states.detach()[:, previous_tokens(mask.shape[1])], states.detach()).float()
            guesses = cut_scores.detach().cpu().numpy()
            boundaries = [
                Boundaries.from_scores(row[pair.source[:-1]]) for row, pair in zip(guesses, pairs, strict=True)
            ]
        packed = Packed.of(model, list(map(self.splitter().split, pairs, boundaries, randoms, strict=True)), targets)

        rows, columns = (packed.labels != IGNORED).nonzero()
        origins, own = packed.origins[rows, columns], packed.labels
        if model.target_embedding is None:  # A new segment is tempted to copy the source.
            own = np.concatenate([own, np.where(mask, batch["input_ids"].cpu().numpy(), IGNORED)], 1)
        candidates = Candidates.of(model, self.common, own)
        domains = model.domain_indices(
            self._domain(model, batch), batch["input_ids"], batch["attention_mask"], len(mask)
        )
        transformed = model.transform_source(states, mask, domains)
        narrow = self.args.narrow_from is not None and self.settings.narrow_from is not None
        decoded = model.adapt_target(packed.decode(model, states, transformed, mask, narrow), domains)
        scores = candidates.log_probabilities(model, decoded[rows, columns], rows, True)
        teacher = None
        if self.teacher is not None and self.args.distillation_weight:
            with torch.no_grad():
                taught = self._teacher_states(batch, transformed, targets)[rows, np.maximum(origins, 0)]
                teacher = candidates.log_probabilities(self.teacher, taught, rows, False)
        labels = model.tensor(candidates.columns[packed.labels[rows, columns]])
        shares = model.tensor(np.float32(self.args.distillation_weight) * (origins != NOWHERE))
        losses, excess = token_losses(
            scores, labels, teacher, shares, self.args.label_smoothing_factor, candidates.common
        )
        if not self.settings.anchors or self.args.narrow_from is not None:
            return {"translation": losses.sum()}
        harm = np.zeros((len(pairs), self.settings.max_segments + 1), np.float32)
        np.add.at(harm, (rows, packed.seams[rows, columns]), excess.cpu().numpy())
        return {"translation": losses.sum(), "cut": _CUT_LOSS_WEIGHT * _cut_loss(cut_scores, pairs, packed, harm)}

    def _teacher_states(self, batch: Batch, states: Tensor, targets: list[np.ndarray]) -> Tensor:
        """[batch, target + 1, width]: the states from which the teacher, left to right, predicts each target token."""
        teacher, start = self.teacher, self.settings.start
        assert teacher is not None
        source, mask = (batch["input_ids"], batch["attention_mask"]), batch["attention_mask"].bool().cpu().numpy()
        domains = teacher.domain_indices(self._domain(teacher, batch), *source, len(mask))
        if teacher is not self.model:
            states = teacher.transform_source(teacher.encode_source(*source), mask, domains)
        tokens, _ = pad([[*start, *target] for target in targets], 0)
        return teacher.decode_target(teacher.tensor(tokens), states, mask, domains)[:, len(start) - 1 :]

    @staticmethod
    def _domain(model: AbreastForTranslation, batch: Batch) -> list[str | None] | None:
        """For a model without domains, the column is only a label."""
        return batch.get("domain") if model.domains else None


def _cut_loss(scores: Tensor, pairs: list[Pair], packed: Packed, harm: np.ndarray) -> Tensor:
    """Links label every boundary. `harm`, the nats lost around each seam, labels the cuts that were just tried."""
    labels, weights = np.zeros((2, *scores.shape), np.float32)
    for row, (pair, lanes) in enumerate(zip(pairs, packed.rows, strict=True)):
        assert lanes.edges is not None
        if (words := pair.source[:-1])[0] == pair.source[-1]:
            continue
        labels[row, words, CROSSING], labels[row, words, LOG_LENGTH] = pair.cut_labels()
        weights[row, words[1:], CROSSING], weights[row, words, LOG_LENGTH] = 1, 0.3
        if lanes.repeat is None:
            cuts = lanes.edges[1:-1]
            labels[row, cuts, DEPARTURE] = -np.expm1(-np.maximum(harm[row, 1 : len(cuts) + 1], 0) / 2)
            weights[row, cuts, DEPARTURE] = 2
    wanted, weight = scores.new_tensor(labels), scores.new_tensor(weights)
    chances = slice(LOG_LENGTH)
    risks = functional.binary_cross_entropy_with_logits(
        scores[..., chances], wanted[..., chances], weight[..., chances], reduction="sum"
    )
    lengths = functional.poisson_nll_loss(scores[..., LOG_LENGTH], wanted[..., LOG_LENGTH], full=True, reduction="none")
    return risks + (lengths * weight[..., LOG_LENGTH]).sum()
