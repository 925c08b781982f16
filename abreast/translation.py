"""What a translation is, between the layers that make, repair and report it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

Span = tuple[int, int]


@dataclass(frozen=True)
class Link:
    """A source word and the target word that it became, as character offsets."""

    source: Span
    target: Span
    score: float


@dataclass
class Translation:
    """One candidate translation of one text."""

    text: str
    score: float | None = None
    links: list[Link] | None = None
    warnings: list[str] = field(default_factory=list)


class TranslateSentences(Protocol):
    """Translates sentences as they are, each in its domain, to candidates, best first. `align` adds their links."""

    def __call__(
        self, sentences: Sequence[str], *, align: bool, domains: Sequence[str | None]
    ) -> list[list[Translation]]: ...
