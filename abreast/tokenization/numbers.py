"""Keeps the value of a number when two languages write it differently."""

import re
from collections.abc import Iterator

from abreast.tokenization.rewriting import Edit
from abreast.translation import Span

_DECIMAL_COMMA = frozenset(
    "af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka kk lt lv mk nb nl nn no pl pt ro ru sk sl "
    "sq sr sv tr uk uz vi".split()
)
_GROUPED_BY_DOTS = frozenset("az bs ca da de el es eu gl hr id is it mk nl pt ro sl sr tr vi".split())
_TWO_TO_TWELVE = {
    "de": "zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
    "en": "two three four five six seven eight nine ten eleven twelve",
    "es": "dos tres cuatro cinco seis siete ocho nueve diez once doce",
    "fr": "deux trois quatre cinq six sept huit neuf dix onze douze",
    "ro": "do(?:i|uă) trei patru cinci [șş]ase [șş]apte opt nouă zece unsprezece do(?:i|uă)sprezece",
}

NUMBER = re.compile(r"[0-9]+(?:[.,:][0-9]+)*")
_SPACED_NUMBER = re.compile(r"(?<![\w.,:])[0-9]+(?:[.,][0-9]+|\s[0-9]{3}\b)*")
_NOT_DIGIT = re.compile("[^0-9]")
_SPACED_SEPARATOR = re.compile(r"[.,:]?\s")
CLOCK_MARK = re.compile(r" ?[apAP]\.?[mM]\b")
_AFTERNOON = re.compile(r" ?(?:p\.?m\b|PM\b|P\.M\.)")
_CENTURY_LEFT_OUT = re.compile(r"(?:\d{4}[-–/]| ['’])$")  # 1998-99, '67
_MISREADABLE = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_MORNING = re.compile(r" ?(?:a\.?m\b|AM\b|A\.M\.)")
# The times whose hour differs on a clock of 24 hours.
_SHIFTED_TIME = re.compile(
    rf"(?<![\d.,:])(0?[1-9]|1[01]|(12))(?:[.:](\d\d))?(?=(?(2){_MORNING.pattern}|{_AFTERNOON.pattern}))"
)
# In "7 to 9pm" and "3:45, 6:45 or 9:45pm", one mark serves all the times.
_NEXT_TIME = r" ?(?:[-–/]|to|or|and|till|until) ?"
_RANGE_SO_FAR = re.compile(rf"\d{_NEXT_TIME}$")
_LATER_TIMES = re.compile(rf"(?:(?:,?{_NEXT_TIME}|, )(\d\d?)(?:[.:]\d\d)?){{1,20}}{_AFTERNOON.pattern}")
# The languages with a clock of 24 hours whose words for the later half of the day are known.
_LATE_IN_THE_DAY = {
    "de": "abend|mittag|nacht",
    "es": "tarde|noche",
    "fr": "soir|midi|nuit",
    "ro": "sear|amiaz|noapt",
}


class NumberStyles:
    """Converts from the source language's style to the target's. Without both languages, nothing is converted."""

    def __init__(self, source: str | None, target: str | None) -> None:
        self.target = target
        self._words = _TWO_TO_TWELVE.get(target or "", "").split()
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
        """Whether `written` has the digits of `number`, and its value in the target language too."""
        if _NOT_DIGIT.sub("", written) != _NOT_DIGIT.sub("", number):
            return False
        if written == self.unmistakable(number):
            return True
        amount = self._amount.fullmatch(number)
        if not amount:
            return ":" in number and "," not in written  # a time of day
        if not self._known:
            return written == number.translate(str.maketrans(".,", ",.")) or (written.isdigit() and not amount[2])
        whole, _, fraction = written.partition(self._point)
        return fraction == (amount[2] or "") and bool(re.fullmatch(r"\d+|\d{1,3}(?:[.,\s]\d{3})+", whole))

    def mend_hours(self, source: str, translation: str) -> Iterator[Edit]:
        """Moves a time that has lost its mark to the clock of 24 hours: 7:45 Uhr is no 7:45pm, and 12 Uhr no 12am."""
        late = _LATE_IN_THE_DAY.get(self.target or "")
        for time in _SHIFTED_TIME.finditer(source) if late else ():
            hour, minutes = int(time[1]), time[3] or "00"
            shifted = (hour + 12) % 24
            ending = rf" ?[.:h] ?{minutes}" + (r"| ?(?:Uhr|h|heures?)\b(?! ?\d)" if minutes == "00" else "")
            copies = [*re.finditer(rf"(?<![\d.,:])0?{hour}(?={ending})", translation)]
            mark = r"(?<![a-z])p\.? ?m\b" if shifted else r"\d ?(?:a\. ?m\b|am\b(?! \w))"  # "am" is a German word
            is_said = re.search(rf"{late}|{mark}|\b{shifted}(?:{ending})", translation, re.IGNORECASE)
            if len(copies) == 1 and not is_said and not _RANGE_SO_FAR.search(source, 0, time.start()):
                yield copies[0].start(), copies[0].end(), str(shifted)

    def is_reworded(self, before: str, number: str, after: str, translation: str) -> bool:
        """Whether a number's digits are missing for a good reason, given the source text around it."""
        if _has_time(number, after, translation):  # 5 p.m. as 17 Uhr
            return True
        if re.match(r"'?s\b", after) or (len(number) == 2 and _CENTURY_LEFT_OUT.search(before)):  # 1990s
            return number[-2:] in translation
        if before.endswith("."):  # .179
            return f"0{self._point}{number}" in translation
        if not (whole := re.fullmatch(r"(\d{1,9})([.,]00?)?", number)):
            return False
        if re.search(rf"(?<![\d.,]){whole[1]}(?:[.,]00?){'?' if whole[2] else ''}(?![.,]?\d)", translation):
            return True  # $89 as 89,00 $
        value = int(whole[1])
        if 2 <= value < 2 + len(self._words) and re.search(rf"\b{self._words[value - 2]}\b", translation.lower()):
            return True
        is_small_ordinal = value < 10 and re.match(r"(?:st|nd|rd|th)\b", after)
        return bool(is_small_ordinal or value == 1) and not NUMBER.search(translation)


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


def find_miscopy(number: str, text: str) -> Span | None:
    """The one number in a text that is a long `number` with a digit changed or dropped: 850,000 as 870.000."""
    wanted = _NOT_DIGIT.sub("", number)
    shorter = {wanted[:index] + wanted[index + 1 :] for index in range(len(wanted))}

    def is_near(digits: str) -> bool:
        return digits in shorter or (
            len(digits) == len(wanted) and sum(map(str.__ne__, digits, wanted, strict=True)) == 1
        )

    near = [match.span() for match in _SPACED_NUMBER.finditer(text) if is_near(_NOT_DIGIT.sub("", match[0]))]
    return near[0] if len(near) == 1 and 3 <= len(wanted) <= 20 and ":" not in number else None


def _has_time(number: str, after: str, translation: str) -> bool:
    hour, _, minutes = number.replace(".", ":").partition(":")
    if not hour.isdigit() or len(hour) > 2:
        return False
    later = _LATER_TIMES.match(after)
    shares_afternoon = later and int(hour) <= int(later[1]) % 12  # "11 to 2pm" starts in the morning
    if not (":" in number or shares_afternoon or CLOCK_MARK.match(after)):
        return False
    hours = f"0?{int(hour)}" + (f"|{int(hour) + 12}" if shares_afternoon or _AFTERNOON.match(after) else "")
    hours += "|00?|24" if hour == "12" and _MORNING.match(after) else ""
    ending = r"(?![.:]?\d)|[.:h]00" if minutes in ("", "00") else rf" ?[.:h] ?{re.escape(minutes)}(?!:\d)"
    return bool(re.search(rf"(?<![\d.,:])(?:{hours})(?:{ending})", translation))
