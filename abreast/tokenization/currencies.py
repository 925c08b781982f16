"""Keeps an amount's currency. Models write the one that their data had most, so that £350 becomes 350 Euro."""

from collections.abc import Iterable, Iterator

import regex

from abreast.tokenization.rewriting import Edit
from abreast.translation import Span

_NAMES = {
    "$": r"USD|(?:US[- ])?d[oó]ll?ar(?:s|es|i)?(?: (?:US|américains|canadiens))?",
    "€": r"EUR|euros?",
    "£": r"GBP|(?:Pfund|pounds?|livres?|libras?|lir[eă])(?: e?sterlin\w*)?",
    "¥": r"JPY|CNY|yen(?:s|es|i)?|yuan(?:s|es|i)?",
}
_NAMED_LANGUAGES = frozenset({"de", "en", "es", "fr", "ro"})  # In others, a currency may have a name that is not above.
_MENTION = {
    sign: regex.compile(rf"\{sign}|(?<!\p{{L}})(?:{names})(?!\p{{L}})", regex.IGNORECASE)
    for sign, names in _NAMES.items()
}
_SIGNS, _ANY = "".join(_NAMES), "|".join(mention.pattern for mention in _MENTION.values())
_SCALE = r"(?:mi(?:l[a-zó]*|[oa]\b)|billi[a-z]+|mrd|mld|[bm]n|[mk]\b)\.?"
_BEFORE = regex.compile(rf"(?r)(?<!\d\s?)(?<currency>{_ANY})\s?", regex.IGNORECASE)
_AFTER = regex.compile(
    rf"(?:,-+)?(?:(?:\sde)?[\s-]?{_SCALE})?(?:[\s-]|\sde\s|\s(?<elided>d['’]))?(?<currency>{_ANY})(?!\s?\d)",
    regex.IGNORECASE,
)
# A letter before the sign makes it another currency, as in R$.
_SIGN_BEFORE = regex.compile(rf"(?r)(?<![\p{{L}}\d]|\d\s)([{_SIGNS}])\s?")
_SIGN_AFTER = regex.compile(rf"\s?([{_SIGNS}])(?!\s?\d)")


def mend_currencies(
    source: str, output: str, numbers: Iterable[tuple[Span, Span]], language: str | None
) -> Iterator[Edit]:
    """Puts the source's sign in place of another currency, or of none. `numbers` has each one's span in both texts."""
    bare: list[tuple[str, int]] = []
    mended = set()
    for (start, end), (written_start, written_end) in numbers:
        if not (wanted := _SIGN_BEFORE.match(source, 0, start) or _SIGN_AFTER.match(source, end)):
            continue
        sign = wanted[1]
        beside = [*filter(None, (_AFTER.match(output, written_end), _BEFORE.match(output, 0, written_start)))]
        if not beside:
            bare.append((sign, written_start))
        elif not any(_MENTION[sign].fullmatch(found["currency"]) for found in beside):
            mended.add(sign)
            if beside[0].groupdict().get("elided"):
                yield beside[0].start("elided"), beside[0].end(), f"de {sign}"
            else:
                yield *beside[0].span("currency"), sign
    for sign, position in bare if language in _NAMED_LANGUAGES else ():
        if sign not in mended and not _MENTION[sign].search(output):  # One mention serves a range.
            yield position, position, sign
