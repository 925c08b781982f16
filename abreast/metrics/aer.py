"""Alignment error rate (Och and Ney, 2000), with precision, recall and F1."""

from collections.abc import Iterable, Sequence
from typing import Any

import datasets
import evaluate

from abreast.alignment.links import WordLink
from abreast.alignment.pharaoh import Labels, format_links, parse_links


def alignment_scores(predictions: Iterable[Iterable[WordLink]], references: Iterable[Labels]) -> dict[str, float]:
    """Percentages over the whole corpus. Precision is measured on possible links, and recall on sure ones."""
    predicted = sure = in_sure = in_possible = 0
    for links, labels in zip(map(set, predictions), references, strict=True):
        predicted += len(links)
        sure += len(labels.sure)
        in_sure += len(links & labels.sure)
        in_possible += len(links & labels.possible)
    precision = in_possible / predicted if predicted else float(not sure)
    recall = in_sure / sure if sure else 1.0
    scores = {
        "aer": 1 - (in_sure + in_possible) / (predicted + sure) if predicted + sure else 0.0,
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall) if precision + recall else 0.0,
    }
    return {name: 100 * score for name, score in scores.items()}


def _as_pharaoh(links: Any) -> str:
    return links if isinstance(links, str) else format_links(getattr(links, "links", links))


class AER(evaluate.Metric):
    """`AER().compute(predictions=..., references=..., base=0)` gives "aer", "precision", "recall" and "f1".

    An item is a Pharaoh line, a list of `(i, j)` or an `Alignment`. In a reference, `ipj` is a possible link.
    `base` is the number of the first word in the references.
    """

    def _info(self) -> evaluate.MetricInfo:
        line = datasets.Value("string")
        return evaluate.MetricInfo(
            description="Alignment error rate, with precision, recall and F1, as percentages.",
            citation="Och and Ney, 2000.",
            features=datasets.Features({"predictions": line, "references": line}),
        )

    def add(self, *, prediction: Any = None, reference: Any = None) -> None:
        """Adds one pair."""
        self.add_batch(predictions=[prediction], references=[reference])

    def add_batch(self, *, predictions: Sequence[Any] = (), references: Sequence[Any] = ()) -> None:
        """Adds several pairs."""
        if len(predictions) != len(references):
            raise ValueError(f"There are {len(predictions)} predictions and {len(references)} references.")
        super().add_batch(predictions=[*map(_as_pharaoh, predictions)], references=[*map(_as_pharaoh, references)])

    def _compute(self, predictions: Sequence[str], references: Sequence[str], base: int = 0) -> dict[str, float]:
        return alignment_scores(
            (parse_links(line, 0, f"Prediction {number}").possible for number, line in enumerate(predictions, 1)),
            (parse_links(line, base, f"Reference {number}") for number, line in enumerate(references, 1)),
        )
