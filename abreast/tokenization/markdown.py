"""The blocks of a Markdown document: which are code, and which are prose that was wrapped."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import regex
from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference

from abreast.tokenization.marks import FRONT_MATTER
from abreast.tokenization.rewriting import Edit, Rewrite
from abreast.translation import Span

_PARSER = MarkdownIt("commonmark", {"inline_definitions": True}).enable("table").disable("inline")
_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_CODE = frozenset({"fence", "code_block", "definition"})
_OTHER_CODE = re.compile(r"[ \t>]*+(?:\$\$\s|<!--|<(?:script|style|pre|textarea)\b)", re.IGNORECASE)
# The keywords of GitHub, Docusaurus and MkDocs. Under the last, indented text is prose.
_CALLOUT = re.compile(r"[ \t>]*+(?:\[!\w++\]|:::++ ?\w*+|(?P<indents>(?:!!!|\?\?\?\+?) \w++|===(?= \")))")
_INDENT = re.compile(r"[ \t>]*+")
_SHORTCUT = re.compile(r"`[^`]{1,1000}+`|(?<![\]\\\w])\[(?P<label>[\w .-]{1,100}+)\](?:\[\])?(?![\[(])")

# People also break lines by choice, as in an address or a row of badges. Those are short, or have no word at the break.
_SHORTEST_WRAPPED = 40
_FINISHED = regex.compile(r"(?r)[.!?:。！？][*_)\"”’]{0,3}")
_HARD_BREAKS = "  ", "\\", "<br>", "<br/>", "<br />"
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff01-\uff20]{2}")


class _Block(NamedTuple):
    kind: str  # The parser's name for it.
    lines: list[Span]  # Without their ends.
    label: str | None = None  # The one that it defines.

    @property
    def span(self) -> Span:
        return self.lines[0][0], self.lines[-1][1]


def _leaf_blocks(source: str) -> Iterator[_Block]:
    start = 0
    if front := FRONT_MATTER.match(source):
        start = front.end()
        yield _Block("fence", [front.span()])
    lines = [line.span(1) for line in _LINE.finditer(source, start)]
    for token in _PARSER.parse(source[start:]):
        if token.map and token.type in (*_CODE, "html_block", "paragraph_open"):
            block = _Block(token.type, lines[slice(*token.map)], token.meta.get("id"))
            yield block._replace(kind="fence") if _OTHER_CODE.match(source, *block.span) else block


def find_code(source: str) -> Iterator[Span]:
    """Front matter, code, formulas, comments, the definitions of links and the keywords of callouts."""
    in_callout = False
    for block in _leaf_blocks(source):
        if block.kind == "code_block" and in_callout:
            continue
        in_callout = False
        if block.kind in _CODE:
            yield block.span
        elif callout := _CALLOUT.match(source, *block.span):
            in_callout = bool(callout["indents"])
            yield callout.span()


def as_read(source: str) -> Rewrite:
    """Joins the lines of a wrapped sentence. A link by its text alone gets a label, since the text will change."""
    blocks = [*_leaf_blocks(source)]
    labels = {block.label for block in blocks}
    edits: list[Edit] = []
    for block in blocks:
        if block.kind == "paragraph_open":
            edits += _joins(source, block.lines)
            for link in _SHORTCUT.finditer(source, *block.span):
                if link["label"] and normalizeReference(link["label"]) in labels:
                    edits.append((link.end("label"), link.end(), f"][{link['label']}]"))
    return Rewrite(source, sorted(edits))


def _joins(source: str, lines: list[Span]) -> Iterator[Edit]:
    for (start, end), following in pairwise(lines):
        line, resume = source[start:end], _INDENT.match(source, *following).end()  # type: ignore[union-attr]
        text, ahead = line.rstrip(), source[resume : resume + 1]
        if not line.endswith(_HARD_BREAKS) and not _CALLOUT.match(line) and _runs_on(text, ahead):
            yield start + len(text), resume, "" if _UNSPACED.match(text[-1] + ahead) else " "


def _runs_on(line: str, ahead: str) -> bool:
    """`ahead` is the next line's first character."""
    if ahead.islower():
        return len(line) >= _SHORTEST_WRAPPED // 2
    has_word = ahead.isalnum() or line[-1:].isalnum() or line.endswith(",")
    return has_word and len(line) >= _SHORTEST_WRAPPED and not _FINISHED.match(line) and ahead != ":"
