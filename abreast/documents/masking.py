"""Shows a sentence to the model with stand-ins for what it would lose, and puts the originals back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import chain, count, product

import regex

from abreast.documents.projection import Projector, diagonal_links
from abreast.tokenization.capitals import recase
from abreast.tokenization.currencies import mend_currencies
from abreast.tokenization.numbers import CLOCK_MARK, NumberStyles, find_miscopy, find_same_digits
from abreast.tokenization.protected import CHECKED, Kind, Protected
from abreast.tokenization.rewriting import Edit, Rewrite, edited, overlapping
from abreast.tokenization.sentences import ABBREVIATION_STOP
from abreast.tokenization.units import mend_units
from abreast.tokenization.vocabulary import Vocabulary
from abreast.tokenization.words import find_words
from abreast.translation import Link, Span, Translation


class Way(Enum):
    """How a protected span is shown to the model."""

    ITSELF = auto()
    LETTERS = auto()  # "ZX": read as a name, and copied more reliably than brackets or "X1"
    DIGITS = auto()  # "47": read as a quantity, and copied into any script
    OMITTED = auto()  # put back by alignment


_WAYS = {
    Kind.NAME: (Way.LETTERS, Way.DIGITS),
    Kind.COUNT: (Way.DIGITS, Way.LETTERS),
    Kind.ADDRESS: (Way.LETTERS, Way.DIGITS),
    Kind.SYMBOL: (Way.LETTERS, Way.DIGITS),
    Kind.EMOJI: (Way.LETTERS, Way.OMITTED),
    Kind.TERM: (Way.ITSELF, Way.LETTERS, Way.DIGITS),
    Kind.CODE: (Way.ITSELF, Way.LETTERS, Way.DIGITS),
    Kind.SIGN: (Way.ITSELF, Way.LETTERS, Way.OMITTED),
    Kind.NUMBER: (Way.ITSELF, Way.DIGITS, Way.LETTERS),
}
_NO_BREAK_SPACE = re.compile(r"(?<!\w)(\w+\.?)([\u00a0\u202f])(?=(\w+))")
_ODD_SPACE = re.compile(r"\s{2,}|[^\S ]")
_LEADS_TO_A_NOUN = regex.compile(
    r"(?r)(?<![\w'’])(?i:\w{1,2}|the|for|from|with|click|press|select|tap) "
)  # "tap on 🔍", "I ❤️ you"
_NAMES_A_VERSION = regex.compile(r"(?r)(?:\w \p{Lu}\p{Ll}+|(?i:version|section|chapter|release)) ")
_FILLED_IN_ORDER = re.compile(r"%[-+#0-9.]*[lzh]*[A-Za-z@]|\{(?::[^{}]*)?\}")
_CHOICE_MESSAGE = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")


@dataclass
class Sentence:
    """What the model should read as one."""

    text: str
    protected: list[Protected]
    align: bool = False
    is_cut: bool = False  # it stops in the middle of a longer sentence
    domain: str | None = None


@dataclass
class Restored:
    translation: Translation
    faults: set[int] = field(default_factory=set)  # the protected spans that the model dropped, doubled or swapped


class Mask:
    """One way to show a sentence. `failures` counts, for each protected span, the ways that have failed."""

    def __init__(
        self, sentence: Sentence, vocabulary: Vocabulary, numbers: NumberStyles, failures: list[int] | None = None
    ) -> None:
        self.sentence = sentence
        self.failures = failures or [0] * len(sentence.protected)
        self.vocabulary, self._numbers = vocabulary, numbers
        self._spans = [item.span for item in sentence.protected]
        self._recased, self._is_capitals = recase(sentence.text, vocabulary, self._spans)
        self.ways = [self._way(item, failed) for item, failed in zip(sentence.protected, self.failures, strict=True)]
        self._shown = self._choose_stand_ins()
        self._rewrite = Rewrite(sentence.text, sorted(self._edits()))
        self.text = self._rewrite.text
        self.needs_links = sentence.align or Way.OMITTED in self.ways or (bool(self._recased) and not self._is_capitals)

    def after(self, faults: set[int]) -> Mask:
        """The next mask to try."""
        failures = [failed + (index in faults) for index, failed in enumerate(self.failures)]
        return Mask(self.sentence, self.vocabulary, self._numbers, failures)

    def _way(self, item: Protected, failed: int) -> Way:
        text = self.sentence.text
        if item.kind is Kind.EMOJI:
            failed += not (
                _LEADS_TO_A_NOUN.match(text, 0, item.start) and text[item.end : item.end + 2].strip().isalpha()
            )
        elif item.kind is Kind.TERM:
            is_readable = all(map(self.vocabulary.knows, item.text))
            failed += not is_readable or bool(self.vocabulary.control_tokens.search(item.text))
        ways = _WAYS[item.kind]
        return ways[min(failed, len(ways) - 1)]

    def _choose_stand_ins(self) -> list[str]:
        if all(way is Way.ITSELF for way in self.ways):
            return [item.text for item in self.sentence.protected]
        present = " ".join([self.sentence.text, *(item.text for item in self.sentence.protected)]).upper()
        letters = ("".join(name)[::-1] for size in count(1) for name in product("XQ", *["ZQVJKWY"] * size))
        digits = map(str, chain((47, 58, 69, 73, 86, 94, 37, 62), count(413, 14)))
        unused = {
            Way.LETTERS: (name for name in letters if name not in present and len(set(name)) > 1),
            Way.DIGITS: (number for number in digits if number not in present),
        }
        return [
            next(unused[way]) if way in unused else item.text if way is Way.ITSELF else ""
            for item, way in zip(self.sentence.protected, self.ways, strict=True)
        ]

    def _padding(self, index: int) -> tuple[bool, bool]:
        """Whether a stand-in needs a space before and after it, to be read as a word of its own."""
        start, end = self._spans[index]
        text = self.sentence.text
        follows_another = index > 0 and self._spans[index - 1][1] == start
        return follows_another or text[start - 1 : start].isalnum(), text[end : end + 1].isalnum()

    def _edits(self) -> Iterator[Edit]:
        text = self.sentence.text
        edits = list(self._recased)
        edited_to = 0
        for index, (item, way, shown) in enumerate(zip(self.sentence.protected, self.ways, self._shown, strict=True)):
            start, end = item.span
            if way is Way.OMITTED:
                if start > edited_to and text[start - 1] == " " and not text[end : end + 1].isalnum():
                    start -= 1
                is_between_words = text[start - 1 : start].isalnum() and text[end : end + 1].isalnum()
                shown = " " * (is_between_words and not overlapping(self._spans, (end, end + 1)))
            elif way is not Way.ITSELF and item.kind is not Kind.NUMBER:
                padded_before, padded_after = self._padding(index)
                shown = " " * padded_before + shown + " " * padded_after
            if shown != text[start:end]:
                edits.append((start, end, shown))
            edited_to = end
        stops = ABBREVIATION_STOP.finditer(text)
        edits += [(stop.start(), stop.end(), "") for stop in stops if not overlapping(self._spans, stop.span())]
        yield from edits
        if "  " in text or self.vocabulary.unusual.search(text):
            taken = sorted(edit[:2] for edit in edits)
            plain = self.vocabulary.plain_forms
            tidying = [(*match.span(), " ") for match in _ODD_SPACE.finditer(text)]
            tidying += [(index, index + 1, plain[mark]) for index, mark in enumerate(text) if mark in plain]
            yield from (edit for edit in tidying if not overlapping(taken, edit[:2]))

    def restore(self, raw: Translation) -> Restored:
        """Turns the model's output into the sentence's translation, with every protected span once."""
        if not raw.text.strip():
            return self._untranslated(raw)
        if raw.links is None and self.needs_links:
            raw = replace(raw, links=diagonal_links(self.text, raw.text))
        if self.text == self.sentence.text and not self.ways and "…" not in self.text:
            return Restored(raw)
        links = raw.links or []
        found, surplus, faults = self._locate(raw.text)
        edits: list[tuple[Edit, int | None]] = [((*span, ""), None) for span in surplus]
        edits += [(self._replacement(index, raw.text, span), index) for index, span in found.items()]
        missing = [
            index
            for index, way in enumerate(self.ways)
            if index not in found and (index in faults or way is Way.OMITTED)
        ]
        taken = sorted(edit[:2] for edit, _ in edits)
        if missing:
            projector = Projector(
                Rewrite(self.text, [(0, len(self.text), raw.text)]), links or diagonal_links(self.text, raw.text)
            )
            edits += [(self._insertion(index, raw.text, projector, taken), index) for index in missing]
            taken = sorted(edit[:2] for edit, _ in edits)
        touches = [
            *self._capitals(raw.text, links),
            *_typography(self.sentence.text, raw.text),
            *self._measures(raw.text, found),
        ]
        edits += [(edit, None) for edit in touches if not overlapping(taken, edit[:2])]
        edits.sort(key=lambda entry: (*entry[0][:2], entry[1] or 0))
        rewrite = Rewrite(raw.text, _without_overlaps(edit for edit, _ in edits))
        warnings = raw.warnings + self._warnings(missing, found, faults)
        translation = Translation(rewrite.text, raw.score, None, warnings)
        if self.sentence.align:
            placed = {
                index: span for (_, index), span in zip(edits, rewrite.new_spans, strict=True) if index is not None
            }
            translation.links = self._links(links, rewrite, placed)
        # Hours come last, since a time may have had a stand-in.
        hours = set(self._numbers.mend_hours(self.sentence.text, translation.text))
        return Restored(edited(translation, sorted(hours)), faults)

    def _untranslated(self, raw: Translation) -> Restored:
        text = self.sentence.text
        warning = f"the model gave no translation of {text!r:.60}, which is left as it was"
        links = [Link(word, word, 1.0) for word in find_words(text)] if self.sentence.align else None
        return Restored(Translation(text, raw.score, links, [*raw.warnings, warning]), set(range(len(self.ways))))

    def _locate(self, output: str) -> tuple[dict[int, Span], list[Span], set[int]]:
        """Where each protected span is in the output, any further copies of stand-ins, and the faults."""
        found: dict[int, Span] = {}
        surplus: list[Span] = []
        faults: set[int] = set()
        alike: dict[str, list[int]] = {}
        for index in sorted(range(len(self.ways)), key=lambda index: -len(self._shown[index])):
            if self.ways[index] is not Way.OMITTED:
                alike.setdefault(self._shown[index], []).append(index)
        rest = output
        for indices in alike.values():
            spans = self._copies(indices[0], rest)
            if len(spans) < len(indices):  # in "7pm for 7", the copy is not of the one that became 19
                indices.sort(key=lambda index: self._is_reworded(index, output))
            found.update(zip(indices, spans, strict=False))
            faults.update(index for index in indices[len(spans) :] if not self._is_reworded(index, output))
            is_stand_in = self.ways[indices[0]] is not Way.ITSELF
            if len(spans) > len(indices) and (is_stand_in or self.sentence.protected[indices[0]].kind is Kind.CODE):
                faults.update(indices)
                if is_stand_in:
                    surplus += [(start - (output[start - 1] == " "), end) for start, end in spans[1:]]
            for span in spans if is_stand_in else spans[: len(indices)]:
                rest = _blanked(rest, span)
        digits = [shown for shown, way in zip(self._shown, self.ways, strict=True) if way is Way.DIGITS]
        if len(digits) > 1:  # stand-ins that the model ran together are no copies, and must not stay
            joined = re.finditer(rf" ?(?<![0-9])(?:{'|'.join(digits)}){{2,}}(?![0-9])", rest)
            surplus += (match.span() for match in joined)
        for index in sorted(faults - found.keys()):
            item = self.sentence.protected[index]
            if self._is_own_number(index) and (miscopy := find_miscopy(item.text, rest)):
                found[index] = miscopy
                faults.remove(index)
                rest = _blanked(rest, miscopy)
        in_order = [index for index in sorted(found) if _FILLED_IN_ORDER.fullmatch(self.sentence.protected[index].text)]
        if in_order != sorted(in_order, key=found.__getitem__):
            faults.update(in_order)
        return found, surplus, faults

    def _copies(self, index: int, output: str) -> list[Span]:
        kind, way, shown = self.sentence.protected[index].kind, self.ways[index], self._shown[index]
        if way is Way.LETTERS:
            pattern = rf"{shown[0]}(?i:{shown[1:]})"
        elif way is Way.DIGITS:
            invented = r"(?:[.,:][0-9]+)?" if kind is Kind.NUMBER else ""  # 47pm as 47:00
            pattern = rf"(?<![0-9]){shown}(?![0-9]){invented}"
        elif kind is Kind.NUMBER:
            return find_same_digits(shown, output)
        else:
            literal = r"\s".join(map(re.escape, shown.split()))
            pattern = literal if kind is Kind.SIGN else rf"(?<![A-Za-z0-9]){literal}(?![A-Za-z0-9])"
        return [match.span() for match in re.finditer(pattern, output)]

    def _is_reworded(self, index: int, output: str) -> bool:
        item = self.sentence.protected[index]
        before, after = self.sentence.text[: item.start], self.sentence.text[item.end :]
        return self._is_own_number(index) and self._numbers.is_reworded(before, item.text, after, output)

    def _is_own_number(self, index: int) -> bool:
        return self.sentence.protected[index].kind is Kind.NUMBER and self.ways[index] is Way.ITSELF

    def _written(self, item: Protected) -> str:
        text = self.sentence.text
        if item.kind is not Kind.NUMBER:
            return self._numbers.unmistakable(item.text) if item.kind is Kind.SYMBOL else item.text
        is_amount = not (_NAMES_A_VERSION.match(text, 0, item.start) or CLOCK_MARK.match(text, item.end))
        return self._numbers.convert(item.text) if is_amount else self._numbers.unmistakable(item.text)

    def _replacement(self, index: int, output: str, span: Span) -> Edit:
        item, source = self.sentence.protected[index], self.sentence.text
        (start, end), written = span, self._written(item)
        if self.ways[index] is Way.ITSELF or item.kind is Kind.NUMBER:
            copy = output[start:end]
            if self._is_own_number(index) and self._numbers.is_faithful(item.text, copy):
                is_version = "." in written and written == item.text and "," in copy
                written = written if is_version else copy
            return start, end, written
        # Take out the spaces that set the stand-in apart, and keep apart what the model joined to it.
        before, after = source[item.start - 1 : item.start], source[item.end : item.end + 1]
        padded_before, padded_after = self._padding(index)
        stands_apart = item.kind in (Kind.ADDRESS, Kind.EMOJI, Kind.SYMBOL, Kind.SIGN)
        if padded_before and re.fullmatch(r"\S[ -]", output[max(0, start - 2) : start]):
            start -= 1
        elif stands_apart and before == " " and (joint := re.search(r"\w(-?)$", output[max(0, start - 2) : start])):
            start, written = start - len(joint[1]), " " + written
        if padded_after and re.match(r"[ -]\w", output[end : end + 2]):
            end += 1
        elif stands_apart and after in " .,:;!?" and (joint := re.match(r"(-?)\w", output[end:])):
            end, written = end + len(joint[1]), written + " "
        return start, end, written

    def _insertion(self, index: int, output: str, projector: Projector, taken: list[Span]) -> Edit:
        item, source = self.sentence.protected[index], self.sentence.text
        position = self._rewrite.to_new(item.span)[0]
        before, after = source[item.start - 1 : item.start], source[item.end : item.end + 1]
        point = projector.point(position, follows_word=not (before.isspace() and after.isalnum())) if position else 0
        if inside := overlapping(taken, (point, point)):
            point = taken[inside[0]][1]
        written = self._written(item)
        if point and not output[point - 1].isspace() and (before.isspace() or item.kind not in (Kind.EMOJI, Kind.SIGN)):
            written = " " + written
        if output[point : point + 1].isalnum() and (not after.isalnum() or item.kind not in (Kind.EMOJI, Kind.SIGN)):
            written += " "
        return point, point, written

    def _capitals(self, output: str, links: list[Link]) -> Iterator[Edit]:
        if self._is_capitals:
            spans = [match.span() for match in regex.finditer(r"[\p{L}\p{M}]+", output)]
        elif self._recased:
            recased = [self._rewrite.to_new(edit[:2]) for edit in self._recased]
            targets = [link.target for link in links if overlapping(recased, link.source)]
            spans = sorted(set(targets))
        else:
            return
        yield from ((start, end, output[start:end].upper()) for start, end in spans)

    def _measures(self, output: str, found: dict[int, Span]) -> Iterator[Edit]:
        items = self.sentence.protected
        numbers = [(items[index].span, span) for index, span in found.items() if items[index].kind is Kind.NUMBER]
        for mend in (mend_currencies, mend_units):
            yield from mend(self.sentence.text, output, numbers, self._numbers.target)

    def _warnings(self, missing: list[int], found: dict[int, Span], faults: set[int]) -> list[str]:
        items = self.sentence.protected
        warnings = [
            f"the model dropped {items[index].text!r:.60}, which was put back by alignment"
            for index in missing
            if items[index].kind not in (Kind.EMOJI, Kind.SIGN)
        ]
        in_order = [
            index for index in sorted(found) if index in faults and _FILLED_IN_ORDER.fullmatch(items[index].text)
        ]
        if in_order != sorted(in_order, key=found.__getitem__):
            warnings.append("placeholders that are filled in order have changed places; number them, as in %1$s or {0}")
        if any(_CHOICE_MESSAGE.match(item.text) for item in items):
            warnings.append("the text inside a plural or select placeholder is not translated")
        return warnings

    def _links(self, links: list[Link], rewrite: Rewrite, placed: dict[int, Span]) -> list[Link]:
        """The model's links in the caller's offsets. Those of a stand-in give way to exact ones."""
        items = self.sentence.protected
        exact = {
            index: span
            for index, span in placed.items()
            if self.ways[index] is not Way.ITSELF or items[index].kind not in CHECKED
        }
        sources, targets = sorted(items[index].span for index in exact), sorted(exact.values())
        carried = (Link(self._rewrite.to_old(link.source), rewrite.to_new(link.target), link.score) for link in links)
        result = [
            link
            for link in carried
            if rewrite.text[link.target[0] : link.target[1]].strip()
            and not overlapping(sources, link.source)
            and not overlapping(targets, link.target)
        ]
        for index, (start, end) in exact.items():
            item = items[index]
            ours = [(item.start + a, item.start + b) for a, b in find_words(self.sentence.text[item.start : item.end])]
            theirs = [(start + a, start + b) for a, b in find_words(rewrite.text[start:end])]
            pairs = zip(ours, theirs, strict=True) if len(ours) == len(theirs) else product(ours, theirs)
            result += [Link(source, target, 1.0) for source, target in pairs]
        return sorted(result, key=lambda link: (link.source, link.target))


def _blanked(text: str, span: Span) -> str:
    return text[: span[0]] + "\0" * (span[1] - span[0]) + text[span[1] :]


def _typography(source: str, output: str) -> Iterator[Edit]:
    """Puts back what tokenizers flatten: an ellipsis, and a no-break space beside a word that was copied."""
    if "…" in source and "..." not in source:
        yield from ((dots.start(), dots.end(), "…") for dots in re.finditer(r"\.{3}", output))
    if source.isascii():
        return
    spaces = {}
    for match in _NO_BREAK_SPACE.finditer(source):
        before, space, after = match.groups()
        pattern = rf"(?<!\w){re.escape(before)}( )" + ("" if before[-1].isdigit() else re.escape(after))
        if found := re.search(pattern, output):
            spaces[found.start(1)] = space
    yield from ((position, position + 1, space) for position, space in spaces.items())


def _without_overlaps(edits: Iterator[Edit]) -> Iterator[Edit]:
    """Two neighbours may both claim the space between them; the first gets it."""
    reached = 0
    for start, end, text in edits:
        yield max(start, reached), max(end, reached), text
        reached = max(end, reached)
