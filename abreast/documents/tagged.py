"""Translates HTML, XML and Markdown: the text as whole sentences, then the tags put back by alignment."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, repeat

import regex

from abreast.documents.passages import Assembled, Passage, by_rank, join
from abreast.documents.plain import PlainTranslator
from abreast.documents.projection import Projector, Region
from abreast.tokenization.blocks import LINE_BREAK, Block, Element, find_blocks
from abreast.tokenization.markdown import as_read
from abreast.tokenization.markup import parse_markup
from abreast.tokenization.protected import Kind, Protected
from abreast.tokenization.rewriting import Edit, Rewrite
from abreast.translation import Link, Span, Translation

_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "]]>": "]]]]><![CDATA[>", LINE_BREAK: " "}
_SIGN = regex.compile(r"[[\p{S}&§¶†‡•·]--[<>]]", regex.VERSION1)


class TaggedDocument:
    """A document's blocks, and a passage to translate for each."""

    def __init__(self, source: str, format: str, translator: PlainTranslator) -> None:
        self._source = as_read(source) if format == "markdown" else Rewrite(source, ())
        self._blocks = list(find_blocks(self._source.text, parse_markup(self._source.text, format), format))
        self.passages = [_read(block, translator) for block in self._blocks]

    def assemble(self, results: list[list[Assembled]]) -> list[Translation]:
        """The candidates for the document, from those for each of its passages."""
        spans = [(block.start, block.start + len(block.plain.original)) for block in self._blocks]
        candidates = [
            join(self._source.text, spans, list(map(_write, self._blocks, chosen, strict=True))).translation
            for chosen in by_rank(results)
        ]
        for one in candidates:
            one.links = [Link(self._source.to_old(link.source), link.target, link.score) for link in one.links or ()]
        return candidates


def _all_elements(elements: list[Element]) -> Iterator[Element]:
    pending = list(elements)
    while pending:
        element = pending.pop()
        pending += element.children
        yield element


def _read(block: Block, translator: PlainTranslator) -> Passage:
    text = block.plain.text
    # A sign that the author wrote as an entity must survive, although a model may put "&" into words.
    signs = (match for match in _SIGN.finditer(text) if match[0] in block.spellings)
    required = [Protected(match.start(), match.end(), Kind.SIGN, match[0]) for match in signs]
    passage = translator.read(text, flowing=not block.keeps_lines, required=required)
    edges = sorted(edge for element in _all_elements(block.elements) for edge in (element.start, element.end))
    for (start, end), sentence in zip(passage.spans, passage.sentences, strict=True):
        following = bisect_right(edges, start)
        sentence.align = following < len(edges) and edges[following] < end
    return passage


def _write(block: Block, result: Assembled) -> Translation:
    translation, rewrite = result.translation, result.rewrite
    links = translation.links or []
    if rewrite.text == block.plain.text:  # so that even tags inside words stay where they were
        same = [Link(block.plain.to_old(link.source), block.plain.to_old(link.target), link.score) for link in links]
        return Translation(block.plain.original, translation.score, same, translation.warnings)
    edits, warnings = _tag_edits(block, result) if block.elements else ([], [])
    replaced = {start for start, end, _ in edits if start < end}
    edits += (edit for edit in _escapes(block, rewrite.text) if edit[0] not in replaced)
    written = Rewrite(rewrite.text, sorted(edits, key=lambda edit: edit[:2]))
    links = [Link(block.plain.to_old(link.source), written.to_new(link.target), link.score) for link in links]
    return Translation(written.text, translation.score, links, translation.warnings + warnings)


def _escapes(block: Block, text: str) -> Iterator[Edit]:
    """Characters are written as the source wrote them, and escaped where they would be read as markup."""
    if block.is_cdata:
        special = r"\]\]>" if block.format == "xml" else "(?!)"
    else:
        special = r"[&<>\x00-\x08\x0b\x0e-\x1f\ufffe\uffff]"
    if LINE_BREAK not in block.plain.original:  # it stands for <br>, which normally takes its place
        special += f"|{LINE_BREAK}"
    spellings = {character: chain(forms, repeat(forms[-1])) for character, forms in block.spellings.items()}
    for dash, other in ("–—", "—–"):  # models choose their own dash
        if dash in spellings and dash not in text:
            spellings.setdefault(other, spellings[dash])
    for match in re.finditer(f"[{re.escape(''.join(spellings))}]|{special}" if spellings else special, text):
        found = match[0]
        yield *match.span(), next(spellings[found]) if found in spellings else _ESCAPES.get(found, "")


def _tag_edits(block: Block, result: Assembled) -> tuple[list[Edit], list[str]]:
    source, target = block.plain.text, result.rewrite.text
    regions = {
        id(element): Region((element.start, element.end), follows_word=_follows_word(element, source))
        for element in _all_elements(block.elements)
    }
    for element in _all_elements(block.elements):
        regions[id(element)].children = [regions[id(child)] for child in element.children]
    Projector(result.rewrite, result.translation.links or ()).place([regions[id(one)] for one in block.elements])

    def target_of(element: Element) -> Span:
        return regions[id(element)].target

    edits: list[Edit] = []
    warnings = []
    # Depth first, with each list of siblings in the order of the translation.
    pending = [(element, False) for element in sorted(block.elements, key=target_of)[::-1]]
    while pending:
        element, is_closing = pending.pop()
        start, end = target_of(element)
        reached = edits[-1][1] if edits else 0
        position = max(end if is_closing else start, reached)
        takes_space = element.replaces_space and target[position : position + 1] in (" ", LINE_BREAK)
        edits.append((position, position + takes_space, element.closing if is_closing else element.opening))
        if element.closing and not is_closing:
            pending += [(element, True), *((child, False) for child in sorted(element.children, key=target_of)[::-1])]
            if start == end and source[element.start : element.end].strip():
                warnings.append(f"no words of the translation were left for {element.opening!r:.60}, so it is empty")
    return edits, warnings


def _follows_word(element: Element, source: str) -> bool:
    starts_word = source[element.start - 1 : element.start].isspace() and source[element.end : element.end + 1].strip()
    return not starts_word
