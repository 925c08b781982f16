"""Translates plain texts sentence by sentence, and tries again where a result has lost something."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import regex

from abreast.documents.masking import Mask, Restored, Sentence
from abreast.documents.passages import Assembled, Passage, assemble
from abreast.documents.symptoms import SHORTEST_HALVED, breaks_off, is_misread, is_too_short, width
from abreast.tokenization.access_keys import find_access_key, place_access_key
from abreast.tokenization.glossary import Glossary
from abreast.tokenization.numbers import NumberStyles
from abreast.tokenization.protected import CHECKED, Kind, Protected, find_protected
from abreast.tokenization.rewriting import Rewrite, edited, overlapping
from abreast.tokenization.sentences import (
    Splitter,
    best_cut,
    between,
    check_unbroken_length,
    cuts_between_repeats,
    find_cells,
    find_lines,
    find_sentences,
)
from abreast.tokenization.vocabulary import Vocabulary
from abreast.tokenization.words import find_words
from abreast.translation import Link, Span, TranslateSentences, Translation

_MAX_STAND_INS = 10
_MAX_WIDTH = 400  # in characters; models trained on sentences start to skip clauses well before their token limit

_BROKEN_OFF = "the model stopped in the middle of a long sentence, so the translation may be incomplete"
_HAS_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]|[\p{L}--\p{Latin}]", regex.VERSION1)


@dataclass
class PlainTranslator:
    """The settings of one call."""

    translate_sentences: TranslateSentences
    vocabulary: Vocabulary
    numbers: NumberStyles
    language: str | None
    max_tokens: int
    glossary: Glossary | None
    split: bool | Splitter

    def read(self, text: str, *, flowing: bool = False, required: Sequence[Protected] = ()) -> Passage:
        """Finds the sentences of a text. `required` are further spans to protect, in order."""
        check_unbroken_length(text)
        passage = Passage(text)
        required_spans = [item.span for item in required]
        for start, end in find_lines(text, flowing=flowing):
            line = text[start:end]
            known = [required[index].shifted(-start) for index in overlapping(required_spans, (start, end))]
            protected = self._protected(line, known)
            for cell_offset, cell in _parts(Sentence(line, protected), find_cells(line, protected, flowing=flowing)):
                for offset, sentence in _parts(
                    cell, find_sentences(cell.text, cell.protected, self.language, self.split)
                ):
                    for inner_offset, piece in self._fitted(sentence):
                        passage.add(start + cell_offset + offset + inner_offset, piece)
        return passage

    def _protected(self, line: str, known: list[Protected]) -> list[Protected]:
        return find_protected(line, self.vocabulary, [*known, *(self.glossary.find(line) if self.glossary else ())])

    def _fitted(self, sentence: Sentence) -> Iterator[tuple[int, Sentence]]:
        """Cuts a sentence until the model can read each piece whole."""
        if len(sentence.text) < min(80, self.max_tokens // 4) and len(sentence.protected) <= _MAX_STAND_INS:
            yield 0, sentence
            return
        whole = [item.span for item in sentence.protected]
        cuts = cuts_between_repeats(sentence.text, whole)
        if not cuts and not self._fits(sentence) and (cut := best_cut(sentence.text, whole)):
            cuts = [cut]
        if not cuts:
            yield 0, sentence
            return
        for offset, part in _parts(sentence, between(sentence.text, cuts), is_cut=True):
            for inner_offset, piece in self._fitted(part):
                yield offset + inner_offset, piece

    def _fits(self, sentence: Sentence) -> bool:
        hidden = [item for item in sentence.protected if item.kind not in CHECKED]
        if len(hidden) > _MAX_STAND_INS or len(sentence.protected) > 4 * _MAX_STAND_INS:
            return False
        text = Rewrite(sentence.text, ((item.start, item.end, " ZX ") for item in hidden)).text
        text += "".join(item.text for item in hidden if item.kind is Kind.TERM)[: self.max_tokens // 2]
        if self.split and width(" ".join(text.split())) > _MAX_WIDTH:
            return False
        # A token holds a byte at least. A retry may add a few tokens for each protected span.
        room = self.max_tokens - 3 * len(sentence.protected)
        return len(text.encode()) < room or (len(text) < 20 * room and self.vocabulary.count(text) <= room)

    def translate(self, passages: Sequence[Passage]) -> list[list[Assembled]]:
        """The candidates for each passage. A sentence has links only if its `align` is set."""
        sentences = [sentence for passage in passages for sentence in passage.sentences]
        keys = [find_access_key(sentence.text, self.vocabulary) for sentence in sentences]
        results = self._translate_soundly([*map(self._without_key, sentences, keys, strict=True)])
        remaining = map(_with_key, sentences, keys, results, strict=True)
        return [assemble(passage, [next(remaining) for _ in passage.sentences]) for passage in passages]

    def _without_key(self, sentence: Sentence, key: int | None) -> Sentence:
        if key is None:
            return sentence
        text = _unmarked(sentence, key).text
        return replace(sentence, text=text, protected=self._protected(text, []))

    def _translate_soundly(self, sentences: list[Sentence]) -> list[list[Translation]]:
        masks = [*map(self._mask, sentences)]
        results = self._attempt(masks)
        self._redo_with_capitals(masks, results)
        everyone = (_Trouble(index, masks[index], found, found) for index, found in enumerate(results))
        troubled = [trouble for trouble in everyone if trouble.is_faulty or trouble.is_short or trouble.broken]
        self._repair(troubled, is_last=False)
        self._repair([trouble for trouble in troubled if trouble.is_faulty or trouble.broken], is_last=True)
        for trouble in troubled:
            results[trouble.index] = trouble.best
            for one in trouble.broken:
                one.warnings.append(_BROKEN_OFF)
        return [[one.translation for one in found] for found in results]

    def _mask(self, sentence: Sentence) -> Mask:
        return Mask(sentence, self.vocabulary, self.numbers)

    def _attempt(self, masks: Sequence[Mask], *, align: bool = False) -> list[list[Restored]]:
        """The candidates for each mask, from one call to the model, and one more for those that need links."""
        readable = {index: mask for index, mask in enumerate(masks) if _has_words(mask.sentence)}
        outputs: dict[int, list[Translation]] = {}
        for with_links in (False, True):
            texts = {index: mask.text for index, mask in readable.items() if (align or mask.needs_links) is with_links}
            if texts:
                domains = [masks[index].sentence.domain for index in texts]
                found = self.translate_sentences([*texts.values()], align=with_links, domains=domains)
                outputs.update(zip(texts, found, strict=True))
        return [
            [*map(mask.restore, outputs[index])] if index in outputs else [Restored(_copied(mask.sentence))]
            for index, mask in enumerate(masks)
        ]

    def _redo_with_capitals(self, masks: list[Mask], results: list[list[Restored]]) -> None:
        """A model that saw little chat may copy a sentence in lower case or invent another, until it gets a capital."""
        again = {
            index: self._mask(capital)
            for index, (mask, [best, *_]) in enumerate(zip(masks, results, strict=True))
            if (capital := _capitalized(mask.sentence)) and is_misread(capital.text, best.translation)
        }
        for (index, mask), found in zip(again.items(), self._attempt([*again.values()]), strict=True):
            if not is_misread(mask.sentence.text, found[0].translation):
                masks[index], results[index] = mask, found

    def _repair(self, troubled: list[_Trouble], *, is_last: bool) -> None:
        """Tries other stand-ins and, for a skipped clause, smaller pieces. They share a call: small batches are slow.

        The last attempt has links, to put back whatever is still missing.
        """
        pieces = [
            trouble.next_pieces() if self.split and (is_last or not trouble.is_miscopy) else Passage("")
            for trouble in troubled
        ]
        # Numbers that vanish together went with their clause, which other stand-ins would not bring back.
        masked = [
            trouble
            for trouble, passage in zip(troubled, pieces, strict=True)
            if trouble.is_faulty and (is_last or not passage.sentences or not trouble.lost_only_checked)
        ]
        masks = [trouble.next_mask() for trouble in masked]
        masks += [self._mask(part) for passage in pieces for part in passage.sentences]
        results = iter(self._attempt(masks, align=is_last))
        for trouble in masked:
            trouble.consider(next(results))
        for trouble, passage in zip(troubled, pieces, strict=True):
            trouble.consider_pieces(passage, [next(results) for _ in passage.sentences])


@dataclass
class _Trouble:
    """A sentence whose translation may have lost something."""

    index: int
    mask: Mask
    latest: list[Restored]
    best: list[Restored]
    cuts: list[int] = field(default_factory=list)
    is_in_pieces: bool = False

    @property
    def is_miscopy(self) -> bool:
        """One fault in a translation of full length, which a stand-in should mend."""
        first = self.best[0]
        is_full = width(first.translation.text) >= 0.9 * width(self.mask.sentence.text)
        return len(first.faults) == 1 and is_full and not self.broken

    @property
    def is_faulty(self) -> bool:
        return any(one.faults for one in self.best)

    @property
    def is_short(self) -> bool:
        return is_too_short(_with_terms(self.mask.sentence).text, self.best[0].translation)

    @property
    def broken(self) -> list[Translation]:
        """The candidates that break off. Pieces were checked one by one."""
        return [] if self.is_in_pieces else self._broken_among(self.mask.sentence, self.best)

    def _broken_among(self, sentence: Sentence, found: list[Restored]) -> list[Translation]:
        return [one.translation for one in found if breaks_off(sentence.text, one.translation, self.mask.vocabulary)]

    @property
    def lost_only_checked(self) -> bool:
        return all(self.mask.sentence.protected[fault].kind in CHECKED for one in self.best for fault in one.faults)

    def next_mask(self) -> Mask:
        self.mask = self.mask.after({fault for one in self.latest for fault in one.faults})
        return self.mask

    def next_pieces(self) -> Passage:
        """The sentence in halves, and the next time in quarters. A short one has no pieces."""
        sentence = self.mask.sentence
        for offset, part in _parts(sentence, between(sentence.text, self.cuts)):
            if width(part.text) >= SHORTEST_HALVED and (cut := best_cut(part.text, [i.span for i in part.protected])):
                self.cuts.append(offset + cut)
        passage = Passage(sentence.text)
        for offset, part in _parts(sentence, between(sentence.text, self.cuts) if self.cuts else [], is_cut=True):
            passage.add(offset, part)
        return passage

    def consider(self, found: list[Restored]) -> None:
        """Sound candidates keep their ranks. A faulty one gives way to a new one, by preference with new wording."""
        known = {one.translation.text for one in self.best if not one.faults}
        spares = iter(sorted(found, key=lambda one: (len(one.faults), one.translation.text in known)))
        self.latest = found
        self.best = [
            min(next(spares, old), old, key=lambda one: len(one.faults)) if old.faults else old for old in self.best
        ]

    def consider_pieces(self, pieces: Passage, found: list[list[Restored]]) -> None:
        if not found or any(one.faults or one.translation.warnings for piece in found for one in piece):
            return
        if any(map(self._broken_among, pieces.sentences, found, strict=True)):
            return
        joined = [one.translation for one in assemble(pieces, [[one.translation for one in piece] for piece in found])]
        whole = self.best[0]
        is_fuller = self.is_short and len(joined[0].text) > 1.25 * len(whole.translation.text)
        if whole.faults or is_fuller or self.broken:
            self.best, self.is_in_pieces = [*map(Restored, joined)], True


def _parts(sentence: Sentence, spans: list[Span], *, is_cut: bool = False) -> Iterator[tuple[int, Sentence]]:
    if spans == [(0, len(sentence.text))]:
        yield 0, sentence
        return
    protected_spans = [item.span for item in sentence.protected]
    for start, end in spans:
        items = (sentence.protected[index] for index in overlapping(protected_spans, (start, end)))
        protected = [item.shifted(-start) for item in items if start <= item.start and item.end <= end]
        stops_early = sentence.is_cut or (is_cut and end < len(sentence.text))
        yield start, Sentence(sentence.text[start:end], protected, sentence.align, stops_early, sentence.domain)


def _unmarked(sentence: Sentence, key: int) -> Rewrite:
    return Rewrite(sentence.text, [(key, key + 1, "")])


def _with_key(sentence: Sentence, key: int | None, found: list[Translation]) -> list[Translation]:
    if key is None:
        return found
    mark, letter = sentence.text[key], sentence.text[key + 1]
    read = _unmarked(sentence, key)
    for one in found:
        one.links = one.links and [replace(link, source=read.to_old(link.source)) for link in one.links]
    return [edited(one, [place_access_key(mark, letter, one.text)]) for one in found]


def _has_words(sentence: Sentence) -> bool:
    rest = sentence.text
    if sentence.protected:
        rest = Rewrite(rest, ((item.start, item.end, " ") for item in sentence.protected)).text
    return _HAS_WORD.search(rest) is not None


def _with_terms(sentence: Sentence) -> Rewrite:
    """Glossary terms and numbers in words as the translation will have them."""
    terms = [item for item in sentence.protected if item.text != sentence.text[item.start : item.end]]
    return Rewrite(sentence.text, ((item.start, item.end, item.text) for item in terms))


def _copied(sentence: Sentence) -> Translation:
    """The translation of a sentence with no words for the model."""
    rewrite = _with_terms(sentence)
    words = find_words(sentence.text) if sentence.align else []
    return Translation(rewrite.text, links=[Link(word, rewrite.to_new(word), 1.0) for word in words])


def _capitalized(sentence: Sentence) -> Sentence | None:
    """A sentence that starts in lower case, with a capital and the same offsets."""
    first = sentence.text[0]
    if not first.islower() or len(first.upper()) > 1 or (sentence.protected and sentence.protected[0].start == 0):
        return None
    return replace(sentence, text=first.upper() + sentence.text[1:])
