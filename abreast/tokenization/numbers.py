"""Keeps the value of a number when two languages write it differently."""

import re

from abreast.translation import Span

_DECIMAL_COMMA = frozenset(
    "af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka kk lt lv mk nb nl nn no pl pt ro ru sk sl "
    "sq sr sv tr uk uz vi".split()
)
_GROUPED_BY_DOTS = frozenset("az bs ca da de el es eu gl hr id is it mk nl pt ro sl sr tr vi".split())

NUMBER = re.compile(r"[0-9]+(?:[.,:][0-9]+)*")
_NOT_DIGIT = re.compile("[^0-9]")
_SPACED_SEPARATOR = re.compile(r"[.,:]?\s")
_AFTERNOON = re.compile(r" ?(?:p\.?m\b|PM\b|P\.M\.)")
_MISREADABLE = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class NumberStyles:
    """Converts from the source language's style to the target's. Without both languages, nothing is converted."""

    def __init__(self, source: str | None, target: str | None) -> None:
        self._known = source is not None and target is not None
        self._source_point, self._point = ("," if language in _DECIMAL_COMMA else "." for language in (source, target))
        self._group = "," if self._point == "." else "." if target in _GROUPED_BY_DOTS else "\u00a0"
        group, point = (r"\.", ",") if self._source_point == "," else (",", r"\.")
        self._amount = re.compile(rf"([1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)(?:{point}(\d+))?")

    def convert(self, number: str) -> str:
        """The number as the target language writes it. What is not an amount, such as 1.2.3, stays as it is."""
        amount = self._amount.fullmatch(number)
        if not amount or not self._known or self._point == self._source_point:
            return number
        return re.sub(r"\D", self._group, amount[1]) + (self._point + amount[2] if amount[2] else "")

    def unmistakable(self, text: str) -> str:
        """Converts only the numbers that would change their value if copied: 1,500 is one and a half in German."""
        return NUMBER.sub(lambda match: self.convert(match[0]) if _MISREADABLE.fullmatch(match[0]) else match[0], text)

    def is_faithful(self, number: str, written: str) -> bool:
        """Whether `written`, which has the digits of `number`, has its value in the target language too."""
        if written == self.unmistakable(number):
            return True
        amount = self._amount.fullmatch(number)
        if not amount:
            return ":" in number and "," not in written  # a time of day
        if not self._known:
            return written == number.translate(str.maketrans(".,", ",.")) or (written.isdigit() and not amount[2])
        whole, _, fraction = written.partition(self._point)
        return fraction == (amount[2] or "") and bool(re.fullmatch(r"\d+|\d{1,3}(?:[.,\s]\d{3})+", whole))


def find_same_digits(number: str, text: str) -> list[Span]:
    """Where a text has the digits of a number, with any separators. Spaces may divide them too: 12 500."""
    wanted = _NOT_DIGIT.sub("", number)
    found: list[Span] = []
    parts = list(NUMBER.finditer(text))
    for index, first in enumerate(parts):
        digits, end = _NOT_DIGIT.sub("", first[0]), first.end()
        for part in parts[index + 1 : index + 5] if len(number) > 3 or not number.isdigit() else ():
            if len(digits) >= len(wanted) or not _SPACED_SEPARATOR.fullmatch(text, end, part.start()):
                break
            digits, end = digits + _NOT_DIGIT.sub("", part[0]), part.end()
        if digits == wanted and not (found and first.start() < found[-1][1]):
            found.append((first.start(), end))
    return found


def is_reworded(number: str, after: str, translation: str) -> bool:
    """Whether a number is missing for a good reason, given the source text `after` it: 5 p.m. became 17 Uhr."""
    hour, _, minutes = number.replace(".", ":").partition(":")
    if hour.isdigit() and len(hour) <= 2 and (minutes or re.match(r" ?[apAP]\.?[mM]\b", after)):
        hours = f"0?{int(hour)}" + (f"|{int(hour) + 12}" if _AFTERNOON.match(after) else "")
        ending = r"(?![.:]?\d)|[.:h]00" if minutes in ("", "00") else rf" ?[.:h] ?{re.escape(minutes)}"
        return bool(re.search(rf"(?<![\d.,:])(?:{hours})(?:{ending})", translation))
    whole = re.fullmatch(r"(\d+)(?:[.,]00?)?", number)
    if whole and re.search(rf"(?<![\d.,]){whole[1]}(?:[.,]00?)?(?![.,]?\d)", translation):  # $89 became 89,00 $
        return whole[1] != number or number + ",0" in translation or number + ".0" in translation
    if re.match(r"'?s\b", after):  # the 1990s
        return number[-2:] in translation
    is_small_ordinal = len(number) == 1 and re.match(r"(?:st|nd|rd|th)\b", after)
    return bool(is_small_ordinal or number == "1") and not NUMBER.search(translation)
