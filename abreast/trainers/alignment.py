"""Trains an alignment head on a frozen translator, or translation and alignment together."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map_only

from ..alignment.linker import Linker, open_head
from ..alignment.links import Rule
from ..alignment.pharaoh import Labels
from ..engine.inference import as_core
from ..metrics.aer import alignment_scores
from ..modeling import forced
from ..modeling.alignment_head import AlignmentHead, AlignmentHeadConfig, Reading
from ..modeling.backend import Backend, TorchBackend, unpad
from ..modeling.model import IGNORED, AbreastForTranslation
from ..modeling.network import Queries
from .alignment_arguments import AlignmentTrainingArguments
from .alignment_data import POSSIBLE, AlignmentCollator, Labeller, is_prepared, pair_of
from .base import AbreastTrainer, Batch
from .rates import natural_scales

HEAD_FOLDER = "alignment-head"

_ENOUGH_PAIRS = 8_000  # A head goes over a smaller set again, until it has seen about so many pairs.
_MOST_EPOCHS = 15


def _cross_entropy(log_probabilities: Tensor, links: Tensor) -> Tensor:
    """Against the links of each row, normalised. A row with no link costs nothing."""
    return -(links / links.sum(-1, keepdim=True).clamp(min=1) * log_probabilities).sum()


def _read_frozen(backend: Backend, config: AlignmentHeadConfig, batch: Batch) -> Reading:
    """On a CPU the int8 engine makes the translator's pass, which halves a step and is what the head will meet."""
    backend.network.encoder.eval()
    backend.network.decoder.eval()
    tokens, mask = batch["input_ids"], batch["attention_mask"]
    states = backend.encode(unpad(tokens, mask, backend.config.pad_token_id)).states
    inputs = tokens, states, Queries(*batch["queries"]), forced.Pools(*batch["pools"])
    if not isinstance(backend, TorchBackend):
        inputs = tree_map_only(Tensor, Tensor.numpy, inputs)
    parts = backend.run(forced.read, *inputs, kind=config.kind, layers=config.layers)
    return Reading(*batch["grid"], *map(torch.as_tensor, parts))


def head_loss(head: AlignmentHead, backend: Backend, batch: Batch) -> Tensor:
    """Binary cross-entropy of each word pair or, for the explicit model (Li et al., 2019), of each target word."""
    reading = _read_frozen(backend, head.config, batch)
    logits = head(reading)[:, 0].float()
    if head.config.kind == "eam":
        return _cross_entropy(logits.log_softmax(-1), batch["links"])
    return functional.binary_cross_entropy_with_logits(logits, batch["links"], reading.mask[:, 0], reduction="sum")


def joint_losses(model: AbreastForTranslation, batch: Batch, weight: float, smoothing: float) -> dict[str, Tensor]:
    """The translation loss, and the cross-entropy of one attention head against the links (Garg et al., 2019)."""
    taught = model.config.supervised_attention
    assert taught is not None
    queries, pools, labels = Queries(*batch["queries"]), forced.Pools(*batch["pools"]), batch["labels"]
    memory = model.remember(model.encode_source(batch["input_ids"], batch["attention_mask"]))
    maps: list[Tensor] = []
    states, _ = model.decode(queries, memory, None, None if taught["full_context"] else maps)
    real = labels != IGNORED
    logits = model.project(states[real]).float()
    losses = {"translation": functional.cross_entropy(logits, labels[real], reduction="sum", label_smoothing=smoothing)}
    if weight:
        if taught["full_context"]:
            model.decode(
                queries._replace(self_relations=batch["full_context"]), memory[: taught["layer"] + 1], None, maps
            )
        token_links = ((pools.written > 0).float().mT @ batch["links"] @ pools.source).float()
        attention = maps[taught["layer"]][:, taught["head"]].float()
        losses["alignment"] = weight * _cross_entropy((attention + 1e-9).log(), token_links)
    return losses


class AlignmentTrainer(AbreastTrainer):
    """A data set has `source` and `target`, as strings or lists of words, and may have `links` between their words.

    `links` is a Pharaoh line, a list of `(i, j)`, or a list of lines from several aligners, which then vote. A row
    without it is linked by the model's own attention. A row's `src_lang` and `tgt_lang` override the arguments'.
    Training goes on from `head` if it is given, or from the model's own. Evaluation adds AER to the loss.
    """

    arguments_class = AlignmentTrainingArguments

    def __init__(
        self,
        model: Any,
        args: AlignmentTrainingArguments | None = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        *,
        head: AlignmentHead | str | Path | None = None,
        **options: Any,
    ) -> None:
        model = as_core(model)
        if not isinstance(model, AbreastForTranslation):
            raise ValueError(f"Cannot train alignment on a {type(model).__name__}.")
        if processing_class is None:
            raise ValueError("To train alignment, pass the tokenizer as processing_class.")
        super().__init__(model, args, data_collator, None, eval_dataset, processing_class, **options)
        args = self.args
        self.data_collator = data_collator or AlignmentCollator(model.config, with_hints=args.kind == "head")
        self.labeller = Labeller(model, processing_class, args)
        taught = self._taught_head(head) if args.is_joint else None
        # Before the model changes, so that its cached engine does the labelling.
        with args.main_process_first(local=False):
            self.train_dataset, self.eval_dataset = self.prepare(train_dataset), self.prepare(eval_dataset)
        if args.num_train_epochs < 0:
            repeats = _ENOUGH_PAIRS // len(self.train_dataset) if self.train_dataset and not args.is_joint else 1
            args.num_train_epochs = min(max(repeats, 1), _MOST_EPOCHS)

        if args.is_joint:
            model.config.supervised_attention = taught
            model.alignment_head = model.config.alignment_head = None  # It knew the attention as it was.
        else:
            starting = self._starting_head(head)
            self._frozen = self.labeller.backend()
            model.set_alignment_head(starting)
        for name, weight in model.named_parameters():
            weight.requires_grad_(args.is_joint or name.startswith("alignment_head."))
        self.rate_scales = natural_scales(model) if args.is_joint else {}

    def _taught_head(self, head: Any) -> dict[str, Any]:
        args, config = self.args, self.model.config
        if head is not None:
            raise ValueError(f"The kind {args.kind!r} trains the translator's own attention, and takes no head.")
        layers = config.decoder_layers
        layer = -1 if (layers, args.alignment_layer) == (1, -2) else args.alignment_layer
        for name, index, count in (("layers", layer, layers), ("heads", args.attention_head, config.decoder_heads)):
            if not -count <= index < count:
                raise ValueError(f"This model's decoder has {name} 0 to {count - 1}, not {index}.")
        return {"layer": layer % layers, "head": args.attention_head, "full_context": args.full_context}

    def _starting_head(self, given: AlignmentHead | str | Path | None) -> AlignmentHead:
        args, model = self.args, self.model
        head = model.alignment_head if given is None else open_head(model, given)
        if head is not None and head.config.kind == args.kind and args.head_layers in (None, head.config.layers):
            return head
        if given is not None:
            own = head.config
            raise ValueError(f"The given head is of the kind {own.kind!r} and reads {own.layers} layers: ask for that.")
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(args.seed)
            layers = {} if args.head_layers is None else {"layers": args.head_layers}
            return AlignmentHead.for_translator(model, args.kind, **layers)

    def prepare_part(self, dataset: Any) -> Any:
        return dataset if is_prepared(next(iter(dataset), {})) else self.labeller.prepare(dataset)

    def summed_losses(self, model: Any, batch: Batch) -> Mapping[str, Tensor]:
        if self.args.is_joint:
            return joint_losses(model, batch, self.args.alignment_weight, self.args.label_smoothing_factor)
        return {"alignment": head_loss(model.alignment_head, self._frozen, batch)}

    def evaluation_loop(self, dataloader: Any, *arguments: Any, metric_key_prefix: str = "eval", **options: Any) -> Any:
        output = super().evaluation_loop(dataloader, *arguments, metric_key_prefix=metric_key_prefix, **options)
        examples, linker = list(dataloader.dataset), Linker(self.model)
        method = linker.method()
        matrices = linker.score(TorchBackend(self.model), method, [*map(pair_of, examples)])
        references = []
        for example in examples:
            votes = dict(zip(map(tuple, example["links"]), example["votes"], strict=True))
            references.append(Labels(frozenset(link for link in votes if votes[link] > POSSIBLE), frozenset(votes)))
        scores = alignment_scores((Rule().links(matrix, method.threshold) for matrix in matrices), references)
        output.metrics.update({f"{metric_key_prefix}_{name}": score for name, score in scores.items()})
        return output

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Saves the translator with its head inside, and the head alone in the subfolder "alignment-head"."""
        super().save_model(output_dir, _internal_call)
        if self.model.alignment_head is not None and self.args.should_save:
            self.model.alignment_head.save_pretrained(Path(output_dir or self.args.output_dir, HEAD_FOLDER))
