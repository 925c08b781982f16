"""Required translations and terms to leave alone."""

from collections.abc import Iterator, Mapping

import regex

from abreast.tokenization.protected import Kind, Protected

# In scripts without spaces, a term may start at any character.
_UNIT = regex.compile(r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]+|\S", regex.VERSION1)


def _units(text: str) -> list[str]:
    return _UNIT.findall(text.replace("’", "'"))


class Glossary:
    """Maps each term to its translation, or to None (or "") if it must not be translated.

    Terms match whole words, the longest first. A small letter in a term matches a capital too, but not the reverse:
    "ferry" matches "Ferry", and "Apple" does not match "apple".
    """

    def __init__(self, entries: Mapping[str, str | None]) -> None:
        self._entries: dict[tuple[str, ...], list[tuple[str, str | None]]] = {}
        self._lengths: dict[str, set[int]] = {}
        for term, translation in entries.items():
            if not isinstance(term, str) or not term.strip() or not isinstance(translation, str | None):
                raise ValueError(f"a glossary maps a term to text or None, but this one has {term!r}: {translation!r}")
            key = tuple(unit.lower() for unit in _units(term))
            written = None if not translation or translation.strip() in ("", term.strip()) else translation.strip()
            self._entries.setdefault(key, []).append(("".join(_units(term)), written))
            self._lengths.setdefault(key[0], set()).add(len(key))
        for spellings in self._entries.values():
            spellings.sort(key=lambda entry: -sum(map(str.isupper, entry[0])))

    def find(self, text: str) -> Iterator[Protected]:
        units = list(_UNIT.finditer(text.replace("’", "'")))
        keys = [unit[0].lower() for unit in units]
        index = 0
        while index < len(units):
            step = 1
            for length in sorted(self._lengths.get(keys[index], ()), reverse=True):
                run = units[index : index + length]
                spellings = self._entries.get(tuple(keys[index : index + length]), ())
                found = "".join(unit[0] for unit in run)
                matches = [written for term, written in spellings if _has_capitals_of(term, found)]
                if matches:
                    start, end, step = run[0].start(), run[-1].end(), len(run)
                    yield Protected(start, end, Kind.TERM, matches[0] or text[start:end])
                    break
            index += step


def _has_capitals_of(term: str, found: str) -> bool:
    return all(ours == theirs for ours, theirs in zip(term, found, strict=False) if ours.isupper())
