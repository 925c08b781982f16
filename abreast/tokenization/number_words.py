"""English numbers in words that have several parts. Models muddle those, and "thirty-seven" becomes "siebzig"."""

import re
from collections.abc import Iterator

from abreast.tokenization.rewriting import Edit

_UNITS = "one two three four five six seven eight nine".split()
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_ORDINALS = dict(zip("first second third fourth fifth sixth seventh eighth ninth".split(), _UNITS, strict=True))
_VALUES = dict(zip(["a", *_UNITS, *_TEENS, *_TENS], [1, *range(1, 20), *range(20, 100, 10)], strict=True))

_UNIT, _TEEN, _TEN = (f"(?:{'|'.join(words)})" for words in (_UNITS, _TEENS, _TENS))
_WORTH_A_LOOK = re.compile(rf"{_TEN}|hundred|thousand")
# A run takes in ordinals and larger scales too, so that no part of a longer number is read alone.
_ORDINAL = rf"(?:{'|'.join(_ORDINALS)}|twelfth|[a-z]{{3,5}}tieth)"
_WORD = rf"(?:(?:{_UNIT}|{_TEEN}|{_TEN}|hundred|thousand|[mb]illion)(?:ths?)?|{_ORDINAL})\b"
_JOINT = r"(?:[- ]|(?:(?<=hundred)|(?<=thousand)|(?<=illion))(?: and |, (?=\w+ hundred)))"
_RUN = re.compile(rf"\b(?:a (?=hundred|thousand))?{_WORD}(?:{_JOINT}{_WORD})*+", re.IGNORECASE)
_SMALL = rf"(?:{_TEN}(?: {_UNIT})?|{_TEEN}|{_UNIT})"
_HUNDREDS = rf"(?:(?:a|{_SMALL}) hundred(?: {_SMALL})?|{_SMALL})"
_NUMBER = re.compile(rf"(?:a|{_HUNDREDS}) thousand(?: {_HUNDREDS})?|{_HUNDREDS}")
# Before a noun, "thirty-second" may be a length of time. The century is better known in words.
_ORDINAL_END = re.compile(rf"(?ai){_TEN}-(?!second|first century)({'|'.join(_ORDINALS)})")


def find_number_words(text: str) -> Iterator[Edit]:
    """Each one's span and digits. An ordinal keeps its last two letters. Round numbers and names are left out."""
    if not _WORTH_A_LOOK.search(text.lower()):
        return
    for run in _RUN.finditer(text):
        start, phrase = run.start(), run[0].removesuffix(" million").removesuffix(" billion")
        words = [word for word in re.findall("[a-z]+", phrase.lower()) if word != "and"]
        if (ordinal := _ORDINAL_END.search(text, start, run.end() + len(" century"))) and ordinal.end() == run.end():
            phrase, words[-1] = phrase[:-2], _ORDINALS[words[-1]]
        if len(words) < 2 or not _NUMBER.fullmatch(" ".join(words)):
            continue
        end, digits = start + len(phrase), str(_value(words))
        is_round = len(digits.replace("0", "")) == 1
        is_name = not phrase[1:].islower() and not phrase.isupper()
        is_range = " and " in phrase and text.endswith(("between ", "Between "), 0, start)
        counts_compounds = text.startswith("-", end) and phrase[-len(words[-1]) - 1] == " "  # twenty two-bed rooms
        if not (is_round or is_name or is_range or counts_compounds):
            yield start, end, digits


def _value(words: list[str]) -> int:
    thousands = rest = 0
    for word in words:
        if word == "thousand":
            thousands, rest = rest, 0
        else:
            rest = 100 * rest if word == "hundred" else rest + _VALUES[word]
    return 1000 * thousands + rest
