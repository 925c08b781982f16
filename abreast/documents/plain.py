"""Translates plain texts sentence by sentence, checks each result, and puts the layout back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import regex

from abreast.documents.masking import DROPPED, Mask, Restored, Sentence
from abreast.tokenization.glossary import Glossary
from abreast.tokenization.numbers import NumberStyles
from abreast.tokenization.protected import CHECKED, Kind, Protected, find_protected
from abreast.tokenization.rewriting import Rewrite, overlapping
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

Candidate = TypeVar("Candidate")

_RETRIES = 2
_MAX_STAND_INS = 10
_MAX_WIDTH = 450  # in characters; models trained on sentences start to skip clauses well before their token limit
_SHORTEST_SHARE = 0.55  # a translation that is shorter than this, against its source, has lost something

_WIDE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_HAS_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]|[\p{L}--\p{Latin}]", regex.VERSION1)
_UNSPACED_END = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\u3000-\u303f\uff01-\uff20]")


@dataclass
class Passage:
    """A text and its sentences."""

    text: str
    spans: list[Span] = field(default_factory=list)
    sentences: list[Sentence] = field(default_factory=list)

    def add(self, start: int, sentence: Sentence) -> None:
        self.spans.append((start, start + len(sentence.text)))
        self.sentences.append(sentence)


@dataclass
class Assembled:
    """One candidate translation of a passage. Each edit of `rewrite` is a sentence."""

    translation: Translation
    rewrite: Rewrite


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
            known += self.glossary.find(line) if self.glossary else ()
            protected = find_protected(line, self.vocabulary, known)
            for cell_offset, cell in _parts(Sentence(line, protected), find_cells(line, protected, flowing=flowing)):
                for offset, sentence in _parts(
                    cell, find_sentences(cell.text, cell.protected, self.language, self.split)
                ):
                    for inner_offset, piece in self._fitted(sentence):
                        passage.add(start + cell_offset + offset + inner_offset, piece)
        return passage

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
        if self.split and _width(" ".join(text.split())) > _MAX_WIDTH:
            return False
        # A token holds a byte at least. A retry may add a few tokens for each protected span.
        room = self.max_tokens - 3 * len(sentence.protected)
        return len(text.encode()) < room or (len(text) < 20 * room and self.vocabulary.count(text) <= room)

    def translate(self, passages: Sequence[Passage], *, depth: int = 0) -> list[list[Assembled]]:
        """The candidates for each passage. A sentence has links only if its `align` is set."""
        sentences = [sentence for passage in passages for sentence in passage.sentences]
        results = self._translate_checked(sentences)
        if self.split and depth < 2:
            self._redo_in_halves(sentences, results, depth)
        remaining = iter(results)
        return [_assemble(passage, [next(remaining) for _ in passage.sentences]) for passage in passages]

    def _translate_checked(self, sentences: list[Sentence]) -> list[list[Translation]]:
        """Translates, and tries other stand-ins wherever the model lost a protected span."""
        masks = {i: Mask(one, self.vocabulary, self.numbers) for i, one in enumerate(sentences) if _has_words(one)}
        best: dict[int, list[tuple[Restored, Mask]]] = {}
        for attempt in range(_RETRIES + 1):
            retries = {}
            # The last attempt has links, to put back whatever is still missing.
            for (index, mask), outputs in zip(masks.items(), self._run(masks, attempt == _RETRIES), strict=True):
                tried = [(mask.restore(output), mask) for output in outputs]
                kept = best.setdefault(index, tried)
                for rank, (old, new) in enumerate(zip(kept, tried, strict=False)):
                    if old[0].faults and len(new[0].faults) <= len(old[0].faults):
                        kept[rank] = new
                if faults := set().union(
                    *(new.faults for (old, _), (new, _) in zip(kept, tried, strict=False) if old.faults)
                ):
                    retries[index] = mask.after(faults)
            masks = retries
        return [
            [restored.translation for restored, _ in best[index]] if index in best else [_copied(sentence)]
            for index, sentence in enumerate(sentences)
        ]

    def _run(self, masks: dict[int, Mask], align: bool) -> list[list[Translation]]:
        results: dict[int, list[Translation]] = {}
        for with_links in (False, True):
            if texts := {
                index: mask.text for index, mask in masks.items() if (align or mask.needs_links) is with_links
            }:
                results.update(zip(texts, self.translate_sentences([*texts.values()], align=with_links), strict=True))
        return [results[index] for index in masks]

    def _redo_in_halves(self, sentences: list[Sentence], results: list[list[Translation]], depth: int) -> None:
        """A model that skips a clause says nothing of it, but its output is too short or lacks a protected span."""
        halved = {}
        for index, (sentence, candidates) in enumerate(zip(sentences, results, strict=True)):
            if _has_lost_words(sentence.text, candidates[0]):
                cut = best_cut(sentence.text, [item.span for item in sentence.protected])
                halved[index] = Passage(sentence.text)
                for offset, part in _parts(sentence, between(sentence.text, [cut or 0]), is_cut=True):
                    halved[index].add(offset, part)
        if not halved:
            return
        for index, redone in zip(halved, self.translate(list(halved.values()), depth=depth + 1), strict=True):
            old, new = results[index][0], redone[0].translation
            if len(new.warnings) < len(old.warnings) or (not new.warnings and len(new.text) > 1.25 * len(old.text)):
                results[index] = [candidate.translation for candidate in redone]


def _parts(sentence: Sentence, spans: list[Span], *, is_cut: bool = False) -> Iterator[tuple[int, Sentence]]:
    if spans == [(0, len(sentence.text))]:
        yield 0, sentence
        return
    protected_spans = [item.span for item in sentence.protected]
    for start, end in spans:
        items = (sentence.protected[index] for index in overlapping(protected_spans, (start, end)))
        protected = [item.shifted(-start) for item in items if start <= item.start and item.end <= end]
        stops_early = sentence.is_cut or (is_cut and end < len(sentence.text))
        yield start, Sentence(sentence.text[start:end], protected, sentence.align, stops_early)


def _has_words(sentence: Sentence) -> bool:
    rest = sentence.text
    if sentence.protected:
        rest = Rewrite(rest, ((item.start, item.end, " ") for item in sentence.protected)).text
    return _HAS_WORD.search(rest) is not None


def _copied(sentence: Sentence) -> Translation:
    """The translation of a sentence with no words for the model: itself, with any glossary terms replaced."""
    terms = [item for item in sentence.protected if item.kind is Kind.TERM]
    rewrite = Rewrite(sentence.text, ((item.start, item.end, item.text) for item in terms))
    words = find_words(sentence.text) if sentence.align else []
    return Translation(rewrite.text, links=[Link(word, rewrite.to_new(word), 1.0) for word in words])


def _width(text: str) -> int:
    """A length that compares across scripts."""
    return len(text) if text.isascii() else len(text) + 2 * len(_WIDE.findall(text))


def _has_lost_words(source: str, translation: Translation) -> bool:
    if _width(source) < 40:
        return False
    if translation.warnings:  # a loop or a cap has been named, and has had its retry
        return any(warning.startswith(DROPPED) for warning in translation.warnings)
    width = _width(translation.text)
    return width < _SHORTEST_SHARE * _width(source) and width < _SHORTEST_SHARE * _width(" ".join(source.split()))


def by_rank(results: list[list[Candidate]]) -> Iterator[list[Candidate]]:
    """The n-th candidate of a whole is made of the n-th candidate of each part, or of its last."""
    for rank in range(max(map(len, results), default=1)):
        yield [candidates[min(rank, len(candidates) - 1)] for candidates in results]


def _assemble(passage: Passage, results: list[list[Translation]]) -> list[Assembled]:
    following = [passage.text[end : end + 1] for _, end in passage.spans]
    return [
        join(passage.text, passage.spans, list(map(_fit_in, chosen, passage.sentences, following)))
        for chosen in by_rank(results)
    ]


def join(text: str, spans: Sequence[Span], parts: Sequence[Translation]) -> Assembled:
    """Replaces spans of a text by their translations. The score is their mean, weighted by length."""
    rewrite = Rewrite(text, ((*span, part.text) for span, part in zip(spans, parts, strict=True)))
    links = [
        Link(_shift(link.source, source), _shift(link.target, target), link.score)
        for part, (source, _), (target, _) in zip(parts, spans, rewrite.new_spans, strict=True)
        for link in part.links or ()
    ]
    scored = [(part.score, len(part.text)) for part in parts if part.score is not None and part.text]
    score = sum(score * size for score, size in scored) / sum(size for _, size in scored) if scored else None
    warnings = list(dict.fromkeys(warning for part in parts for warning in part.warnings))
    return Assembled(Translation(rewrite.text, score, links, warnings), rewrite)


def _fit_in(translation: Translation, sentence: Sentence, next_character: str) -> Translation:
    """Mends the seam after a sentence."""
    text, links = translation.text, translation.links
    if sentence.is_cut and text.endswith(".") and not sentence.text.endswith((".", "。")) and len(text) > 1:
        text = text[:-1] + (sentence.text[-1] if sentence.text[-1] in ",;:" else "")
        links = links and [link for link in links if link.target[1] <= len(text)]
    if next_character.isalnum() and _UNSPACED_END.match(sentence.text[-1]) and not _UNSPACED_END.match(text[-1]):
        text += " "
    return translation if text is translation.text else replace(translation, text=text, links=links)


def _shift(span: Span, offset: int) -> Span:
    return span[0] + offset, span[1] + offset
