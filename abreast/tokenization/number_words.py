"""English numbers in words that have several parts. Models muddle those, and "thirty-seven" becomes "siebzig"."""

import re
from collections.abc import Iterator

from abreast.tokenization.rewriting import Edit

_UNITS = "one two three four five six seven eight nine".split()
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_VALUES = dict(zip(["a", *_UNITS, *_TEENS, *_TENS], [1, *range(1, 20), *range(20, 100, 10)], strict=True))

_UNIT, _TEEN, _TEN = (f"(?:{'|'.join(words)})" for words in (_UNITS, _TEENS, _TENS))
_WORTH_A_LOOK = re.compile(rf"{_TEN}|hundred|thousand")
# A run takes in ordinals and larger scales too, so that no part of a longer number is read alone.
_ORDINAL = r"(?:first|second|third|fifth|eighth|ninth|twelfth|[a-z]{3,5}tieth)"
_WORD = rf"(?:(?:{_UNIT}|{_TEEN}|{_TEN}|hundred|thousand|[mb]illion)(?:ths?)?|{_ORDINAL})\b"
_JOINT = r"(?:[- ]|(?:(?<=hundred)|(?<=thousand)|(?<=illion)),? (?:and )?)"
_RUN = re.compile(rf"\b(?:a (?=hundred|thousand))?{_WORD}(?:{_JOINT}{_WORD})*+", re.IGNORECASE)
_SMALL = rf"(?:{_TEN}(?: {_UNIT})?|{_TEEN}|{_UNIT})"
_HUNDREDS = rf"(?:(?:a|{_SMALL}) hundred(?: {_SMALL})?|{_SMALL})"
_NUMBER = re.compile(rf"(?:a|{_HUNDREDS}) thousand(?: {_HUNDREDS})?|{_HUNDREDS}")
_COUNTS_COMPOUNDS = re.compile(rf"{_TEN} {_UNIT}-")  # twenty two-bedroom flats


def find_number_words(text: str) -> Iterator[Edit]:
    """Each such number's span and digits. Round ones, names, ordinals and "nineteen eighty-four" are left out."""
    if not _WORTH_A_LOOK.search(text.lower()):
        return
    for run in _RUN.finditer(text):
        start, phrase = run.start(), run[0].removesuffix(" million").removesuffix(" billion")
        words = [word for word in re.findall("[a-z]+", phrase.lower()) if word != "and"]
        is_name = not phrase[1:].islower() and not phrase.isupper()
        is_range = " and " in phrase and text.endswith(("between ", "Between "), 0, start)
        if is_name or is_range or _COUNTS_COMPOUNDS.match(text, start) or not _NUMBER.fullmatch(" ".join(words)):
            continue
        digits = str(_value(words))
        if len(words) > 1 and len(digits.replace("0", "")) > 1:
            yield start, start + len(phrase), digits


def _value(words: list[str]) -> int:
    thousands = rest = 0
    for word in words:
        if word == "thousand":
            thousands, rest = rest, 0
        else:
            rest = 100 * rest if word == "hundred" else rest + _VALUES[word]
    return 1000 * thousands + rest
