"""fast_align's formats: `source ||| target` for a pair, and Pharaoh's `0-0 1-2` for its links."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from abreast.files import read_lines
from abreast.tokenization.words import Words

from .links import WordLink

SEPARATOR = "|||"

_LINK = re.compile(r"([0-9]{1,9})([-pP?])([0-9]{1,9})")
_WORD = re.compile(r"[^ \t]+")  # As in fast_align, a no-break space is part of a word.


class Labels(NamedTuple):
    """One pair's links. `possible` includes `sure`."""

    sure: frozenset[WordLink]
    possible: frozenset[WordLink]


def spaced_words(text: str) -> Words:
    """The words that Pharaoh links count: those between spaces."""
    return Words(text, [match.span() for match in _WORD.finditer(text)])


def split_words(text: str) -> list[str]:
    return _WORD.findall(text)


def split_pair(line: str, where: str) -> tuple[str, str]:
    """A blank line is an empty pair. A tab can stand in for `|||`."""
    sides = line.split(SEPARATOR) if SEPARATOR in line else line.split("\t")
    if not line.strip():
        return "", ""
    if len(sides) != 2:
        raise ValueError(f"{where} needs exactly one '{SEPARATOR}' between its source and its target.")
    return sides[0].strip(), sides[1].strip()


def line_name(path: str | Path | None, number: int) -> str:
    return f"Line {number} of {path or 'standard input'}"


def _numbered_lines(path: str | Path | None) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_lines(path), 1):
        yield line, line_name(path, number)


def read_pairs(path: str | Path | None) -> Iterator[tuple[str, str]]:
    """One pair for each line of a file, or of standard input."""
    return (split_pair(line, where) for line, where in _numbered_lines(path))


def format_links(links: Iterable[WordLink]) -> str:
    return " ".join(f"{i}-{j}" for i, j in links)


def format_labels(labels: Labels, base: int = 0) -> str:
    return " ".join(f"{i + base}{'-' if (i, j) in labels.sure else 'p'}{j + base}" for i, j in sorted(labels.possible))


def parse_links(text: str, base: int = 0, where: str = "The text") -> Labels:
    """Reads `i-j` as a sure link, and `ipj` or `i?j` as a possible one. `base` is the first word's number."""
    if base not in (0, 1):
        raise ValueError(f"Links count from 0 or from 1, not from {base!r}.")
    sure, possible = set(), set()
    for item in text.split():
        match = _LINK.fullmatch(item)
        if not match:
            raise ValueError(f"{where} has {item[:40]!r}, which is not a link such as 3-4 or 3p4.")
        link = int(match[1]) - base, int(match[3]) - base
        if min(link) < 0:
            raise ValueError(f"{where} has the link {item}, so its links count from 0, not from 1.")
        possible.add(link)
        if match[2] == "-":
            sure.add(link)
    return Labels(frozenset(sure), frozenset(possible))


def check_range(links: Iterable[WordLink], lengths: tuple[int, int], base: int, where: str) -> None:
    for i, j in links:
        if not (0 <= i < lengths[0] and 0 <= j < lengths[1]):
            hint = "Do the links count from 1?" if base == 0 else "Are the sides swapped?"
            words = f"{lengths[0]} and {lengths[1]} words"
            raise ValueError(f"{where} has the link {i + base}-{j + base}, but its pair has {words}. {hint}")


def read_links(path: str | Path, base: int = 0, lengths: list[tuple[int, int]] | None = None) -> list[Labels]:
    """One entry a line. With each pair's counts of words, it also checks that the links belong to those pairs."""
    lines = list(_numbered_lines(path))
    labels = [parse_links(line, base, where) for line, where in lines]
    if lengths is None:
        return labels
    # Editors add and remove blank lines at the end of a file.
    if any(own.possible for own in labels[len(lengths) :]) or any(map(any, lengths[len(labels) :])):
        raise ValueError(f"{path} has {len(labels)} lines of links for {len(lengths)} pairs.")
    for (_, where), own, counts in zip(lines, labels, lengths, strict=False):
        check_range(sorted(own.possible), counts, base, where)
    return labels[: len(lengths)] + [parse_links("")] * (len(lengths) - len(labels))
