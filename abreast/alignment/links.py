"""From a matrix of scores to links, and from the links of two directions to one set."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

WordLink = tuple[int, int]  # A source word's index and a target word's.

OUTPUTS = ("hard", "threshold", "soft")
SYMMETRIZATIONS = ("intersection", "union", "grow-diag", "grow-diag-final", "grow-diag-final-and")

_NEIGHBOURS = ((-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))


def check_choice(name: str, value: str, known: Collection[str]) -> None:
    if value not in known:
        raise ValueError(f"Unknown {name} {value!r}. Known: {', '.join(known)}.")


def symmetrize(
    forward: Iterable[WordLink], backward: Iterable[WordLink], heuristic: str = "grow-diag-final-and"
) -> list[WordLink]:
    """Joins the links of two directions, as Moses does. Both give the source word's index first."""
    check_choice("symmetrization", heuristic, SYMMETRIZATIONS)
    first, second = set(forward), set(backward)
    if heuristic == "union":
        return sorted(first | second)
    links = first & second
    if heuristic == "intersection":
        return sorted(links)
    sources, targets = {i for i, _ in links}, {j for _, j in links}

    def add(i: int, j: int, new_words: int) -> bool:
        if (i not in sources) + (j not in targets) < new_words:
            return False
        links.add((i, j))
        sources.add(i)
        targets.add(j)
        return True

    grown = True
    while grown:
        grown = False
        for i, j in sorted((first | second) - links):
            if any((i + down, j + across) in links for down, across in _NEIGHBOURS):
                grown |= add(i, j, new_words=1)
    if heuristic != "grow-diag":
        for i, j in [*sorted(first), *sorted(second)]:
            add(i, j, new_words=2 if heuristic == "grow-diag-final-and" else 1)
    return sorted(links)


def _best_in_columns(scores: np.ndarray) -> list[WordLink]:
    """A score of exactly 0 marks a word that the model never saw, such as a zero-width one."""
    rows = np.where(scores == 0, -np.inf, scores).argmax(0).tolist()
    return [(i, j) for j, i in enumerate(rows) if scores[i, j]]


@dataclass(frozen=True)
class Rule:
    """How links are read off a matrix. What the caller leaves open, the method decides."""

    output: str | None = None
    threshold: float | None = None
    symmetrization: str | None = None

    def __post_init__(self) -> None:
        if self.output is not None:
            check_choice("output", self.output, OUTPUTS)
        if self.symmetrization is not None:
            check_choice("symmetrization", self.symmetrization, SYMMETRIZATIONS)
        if self.threshold is not None and not (
            isinstance(self.threshold, int | float) and math.isfinite(self.threshold)
        ):
            raise ValueError(f"The threshold must be a number, not {self.threshold!r}.")
        by_threshold = self.output == "threshold" or self.threshold is not None
        if (self.output == "hard") + by_threshold + (self.symmetrization is not None) > 1:
            raise ValueError("Hard output, a threshold and symmetrizing are three ways to choose links: ask for one.")

    def links(self, scores: np.ndarray, own_threshold: float | None) -> list[WordLink]:
        """`scores` is [source words, target words]."""
        if not scores.size:
            return []
        if self.symmetrization is not None:
            backward = [(i, j) for j, i in _best_in_columns(scores.T)]
            return symmetrize(_best_in_columns(scores), backward, self.symmetrization)
        threshold = own_threshold if self.threshold is None else self.threshold
        if threshold is None and self.output == "threshold":
            threshold = 0.5
        if threshold is None or self.output == "hard":
            return sorted(_best_in_columns(scores))
        rows, columns = np.nonzero(scores > threshold)
        return list(zip(rows.tolist(), columns.tolist(), strict=True))


def link_scores(scores: np.ndarray, links: list[WordLink]) -> list[float]:
    """Rounded, since the last digits of a sum depend on how far its batch was padded."""
    return scores[[i for i, _ in links], [j for _, j in links]].astype(float).round(3).tolist()
