"""Words, their places in a text, and the pieces that a tokenizer cuts them into."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from abreast.translation import Span

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[[\p{{L}}\p{{N}}_]--[{_UNSPACED}]]"
_LETTERS = rf"{_LETTER}[{_LETTER}\p{{M}}\xad\u200c\u200d]*"
_CLITIC = r"['’](?i:s|d|m|re|ve|ll)\b"
_WORD = regex.compile(
    rf"""
      (?i:[cdjlmnst]|(?:jus|lors|puis)?qu)['’](?=\p{{L}})(?!(?i:s|d|ll)\b)  # French elision: l'|homme
    | (?<=\p{{L}}){_CLITIC}                                                 # English clitics: Anna|'s
    | {_LETTERS}(?:(?:(?<=\d)[.,:](?=\d)|(?!{_CLITIC})['’]){_LETTERS})*     # isn't, 3,300.50
    | (?![\s\p{{Cf}}\p{{Cc}}])\X                                            # a mark, an emoji, a Chinese character
    """,
    regex.VERBOSE | regex.VERSION1,
)
_CLINGS_LEFT = regex.compile(rf"[.,;:!?%)\]]+|{_CLITIC}")
_CLINGS_RIGHT = regex.compile(r"[(\[]|\p{L}+['’]")
_UNSPACED_PAIR = regex.compile(rf"[{_UNSPACED}\u3001-\u303f\uff01-\uff20]{{2}}")


def find_words(text: str) -> list[Span]:
    """The words and punctuation marks of a raw text. In scripts without spaces, each character is a word."""
    return [match.span() for match in _WORD.finditer(text)]


@dataclass(frozen=True)
class Words:
    """A text and where its words lie."""

    text: str
    spans: list[Span]

    @classmethod
    def of(cls, text: str | Sequence[str]) -> Words:
        """Splits a raw string, or joins the caller's own words with spaces."""
        if isinstance(text, str):
            return cls(text, find_words(text))
        return cls._joined(text, [" "] * len(text))

    @classmethod
    def as_written(cls, words: Sequence[str]) -> Words:
        """Joins words as people write them, which is what a translator was trained on: no space before a comma."""
        gaps = ["" if _is_attached(before, word) else " " for before, word in zip(["", *words], words, strict=False)]
        return cls._joined(words, gaps)

    @classmethod
    def _joined(cls, words: Sequence[str], gaps: Sequence[str]) -> Words:
        parts: list[str] = []
        spans: list[Span] = []
        end = 0
        for word, gap in zip(words, gaps, strict=True):
            gap = gap if spans else ""
            parts.append(gap + word)
            start = end + len(gap)
            end = start + len(word)
            spans.append((start, end))
        return cls("".join(parts), spans)

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def strings(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]


def _is_attached(before: str, word: str) -> bool:
    return bool(
        _CLINGS_LEFT.fullmatch(word) or _CLINGS_RIGHT.fullmatch(before) or _UNSPACED_PAIR.match(before[-1:] + word[:1])
    )
