"""Keeps a measure's unit. Models write the target's usual one and keep the number, so that 30 feet become 30 Meter."""

from collections.abc import Iterable, Iterator

import regex

from abreast.tokenization.rewriting import Edit
from abreast.translation import Span

# Each unit's forms in English, and its plural in other languages. The rest get the English word.
_UNITS = {
    "feet|foot|ft": {"de": "Fuß", "fr": "pieds"},
    "yards?|yds?": {"de": "Yards", "fr": "yards"},
    "miles?": {"de": "Meilen", "fr": "miles"},
    "inch(?:es)?": {"de": "Zoll", "fr": "pouces"},
    "acres?": {"de": "Acres", "fr": "acres"},
    "pounds?|lbs?": {"de": "Pfund", "fr": "livres"},
    "ounces?|oz": {"de": "Unzen", "fr": "onces"},
    "gallons?": {"de": "Gallonen", "fr": "gallons"},
    "mph": {"de": "mph", "fr": "mph"},
}
_IMPERIAL = regex.compile(rf"[\s-]?(?:(?:square|sq\.?|cubic)[\s-])?(?:{'|'.join(f'({forms})' for forms in _UNITS)})\b")
_METRIC = regex.compile(
    r"""[\s-]?(?:de\s)?(?<compound>quadrat|kubik)?
        (?<unit>(?:stunden)?(?:kilo|[cz]enti|milli)?m[eè]t(?:er|re|ri|ro)[ns]?|km/h|[kcm]?m|he[ck]tar(?:es?)?|ha
          |kilos?|(?:kilo)?gramm?(?:es?|s)?|k?g|lit(?:er|re|ri|ro)[ns]?)(?!\p{L})""",
    regex.IGNORECASE | regex.VERBOSE,
)


def mend_units(source: str, output: str, numbers: Iterable[tuple[Span, Span]], language: str | None) -> Iterator[Edit]:
    """Puts the source's unit in place of a metric one. `numbers` has each one's span in both texts."""
    for (_, end), (_, written_end) in numbers:
        if (wanted := _IMPERIAL.match(source, end)) and (written := _METRIC.match(output, written_end)):
            names = [*_UNITS.values()][wanted.lastindex - 1]
            name = names.get(language or "", wanted[wanted.lastindex])
            yield *written.span("unit"), name.lower() if written["compound"] else name
