"""A text and its sentences, and putting their translations back into its layout."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import regex

from abreast.documents.masking import Sentence
from abreast.tokenization.rewriting import Edit, Rewrite, edited
from abreast.translation import Link, Span, Translation

_STRAY_OPENING = regex.compile(r"(?:[,–-] |-)(?=\p{L})")
_STRAY_SPACE = regex.compile(r'(?r)(?<=[.!?]) (?="$)')
_LEFT_OPEN = regex.compile(r'«( ?)[^«»"”]*+$')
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


def by_rank[Candidate](results: list[list[Candidate]]) -> Iterator[list[Candidate]]:
    """The n-th candidate of a whole is made of the n-th candidate of each part, or of its last."""
    for rank in range(max(map(len, results), default=1)):
        yield [candidates[min(rank, len(candidates) - 1)] for candidates in results]


def assemble(passage: Passage, results: list[list[Translation]]) -> list[Assembled]:
    following = [passage.text[end : end + 1] for _, end in passage.spans]
    return [
        join(passage.text, passage.spans, list(map(_fit_in, chosen, passage.sentences, following, strict=True)))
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
    """Mends a sentence's seams: a model gives a piece the punctuation of a whole."""
    source, text, edits = sentence.text, translation.text, []
    if source[0].isalpha() and (stray := _STRAY_OPENING.match(text)):
        edits.append((0, stray.end(), ""))
    if sentence.is_cut and text.endswith(".") and not source.endswith((".", "。")) and len(text) > 1:
        edits.append((len(text) - 1, len(text), source[-1] if source[-1] in ",;:" else ""))
    edits += _closed(source, text)
    if next_character.isalnum() and _UNSPACED_END.match(source[-1]) and not _UNSPACED_END.match(text[-1]):
        edits.append((len(text), len(text), " "))
    return edited(translation, edits)


def _closed(source: str, text: str) -> Iterator[Edit]:
    """A model may forget the quotation mark after a full stop, or set it apart."""
    if source[-1] == '"' and not source.endswith(' "') and (space := _STRAY_SPACE.search(text)):
        yield space.start(), space.end(), ""
    elif source[-1] in '"”' and "»" not in text and (opening := _LEFT_OPEN.search(text)):
        yield len(text), len(text), opening[1] + "»"


def _shift(span: Span, offset: int) -> Span:
    return span[0] + offset, span[1] + offset
