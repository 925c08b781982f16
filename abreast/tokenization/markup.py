"""Reads HTML and XML into a flat list of tokens that cover the source, so that it can be written back unchanged."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from html.parser import HTMLParser
from itertools import accumulate
from xml.parsers import expat

from abreast.tokenization.markdown import find_code
from abreast.tokenization.marks import find_code_blocks, find_markdown_pairs, find_tags
from abreast.translation import Span

MAX_DEPTH = 1_000

_VOID = frozenset("area base br col embed hr img input link meta param source track wbr".split())
# Opening the key ends an open element of these names, whose end tag HTML lets people leave out.
_ENDS_IMPLICITLY = {
    **{name: {name, "p"} for name in ("p", "li", "option")},
    **{name: {"dt", "dd", "p"} for name in ("dt", "dd")},
    **{name: {"td", "th", "p"} for name in ("td", "th")},
    **{name: {"tr", "td", "th", "p"} for name in ("tr", "tbody", "tfoot")},
    **{name: {"p"} for name in "div ul ol dl table h1 h2 h3 h4 h5 h6 pre blockquote section form".split()},
    "rt": {"rt", "rp"},
    "rp": {"rt", "rp"},
    "optgroup": {"option", "optgroup"},
}
_XML_PROLOG = re.compile(r"\ufeff?\s*(?:<\?xml\s[^>]*\?>)?")
_XML_DOCTYPE = re.compile(r"(?:\s|<!--(?>.*?-->)|<\?(?>.*?\?>))*+<!DOCTYPE", re.DOTALL)


class Role(Enum):
    TEXT = auto()
    CDATA = auto()  # text that is written without escapes
    OPEN = auto()
    CLOSE = auto()
    EMPTY = auto()
    COMMENT = auto()  # or a processing instruction
    OTHER = auto()


@dataclass(slots=True)
class Token:
    role: Role
    start: int
    end: int = 0
    name: str = ""
    attributes: dict[str, str | None] = field(default_factory=dict)
    # For an opening tag: the index of the token after its content, and whether that is its own closing tag.
    content_end: int = 0
    is_closed: bool = False


def parse_markup(source: str, format: str) -> list[Token]:
    parsers = {"html": _parse_html, "xml": _parse_xml, "text": _parse_text, "markdown": _parse_markdown}
    tokens = parsers[format](source)
    _pair_tags(tokens, format)
    return tokens


def _finished(tokens: list[Token], end: int) -> list[Token]:
    """Each token ends where the next begins. Runs of text become one token."""
    joined: list[Token] = []
    for token, stop in zip(tokens, [*(token.start for token in tokens[1:]), end], strict=False):
        token.end = stop
        if joined and token.role is joined[-1].role and token.role in (Role.TEXT, Role.CDATA, Role.OTHER):
            joined[-1].end = stop
        elif token.start < stop:
            joined.append(token)
        elif token.role is Role.CLOSE:  # expat reports the end of <a/> as a tag of no length
            joined[-1].role = Role.EMPTY
    return joined


class _HtmlTokens(HTMLParser):
    CDATA_CONTENT_ELEMENTS = ("script", "style", "textarea")  # type: ignore[assignment, misc]
    RCDATA_CONTENT_ELEMENTS = ()  # type: ignore[assignment, misc]  # A title is text to translate.

    def __init__(self, source: str) -> None:
        super().__init__()
        self.tokens: list[Token] = []
        self._line_starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]

    def add(self, role: Role, name: str = "", attributes: list[tuple[str, str | None]] | None = None) -> None:
        line, column = self.getpos()
        self.tokens.append(Token(role, self._line_starts[line - 1] + column, 0, name, dict(attributes or ())))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.add(Role.EMPTY if tag in _VOID else Role.OPEN, tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.add(Role.EMPTY, tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self.add(Role.CLOSE, tag)

    def handle_data(self, data: str) -> None:
        self.add(Role.OTHER if self.cdata_elem else Role.TEXT)

    def handle_comment(self, data: str) -> None:
        self.add(Role.COMMENT)

    handle_pi = handle_comment

    def handle_decl(self, decl: str) -> None:
        self.add(Role.OTHER)

    def unknown_decl(self, data: str) -> None:
        self.add(Role.OTHER)


def _parse_html(source: str) -> list[Token]:
    parser = _HtmlTokens(source)
    parser.feed(source)
    # What is left is unfinished, and `close` would drop it.
    rest = parser.rawdata
    if parser.cdata_elem or rest.startswith("<!--"):
        parser.add(Role.OTHER)
    elif ">" in rest:
        raise ValueError(f"malformed HTML at line {parser.getpos()[0]}: the tag {rest[:30]!r} never ends")
    else:
        parser.add(Role.TEXT)
    return _finished(parser.tokens, len(source))


def _parse_xml(source: str) -> list[Token]:
    """A document without a DOCTYPE is parsed inside a root of our own, so that fragments are accepted too."""
    prolog = _XML_PROLOG.match(source).end()  # type: ignore[union-attr]
    head, tail = (b"", b"") if _XML_DOCTYPE.match(source, prolog) else (b"<abreast-root>", b"</abreast-root>")
    body = source[prolog:].encode("utf-8", "surrogatepass")
    tokens = [Token(Role.OTHER, 0)]
    bytes_read, characters_read, text_role = 0, prolog, Role.TEXT
    parser = expat.ParserCreate("utf-8")

    def add(role: Role, name: str = "", attributes: dict[str, str | None] | None = None) -> None:
        nonlocal bytes_read, characters_read
        offset = parser.CurrentByteIndex - len(head)
        if offset >= 0 and name != "abreast-root":
            characters_read += len(body[bytes_read:offset].decode())
            bytes_read = offset
            tokens.append(Token(role, characters_read, 0, name, attributes or {}))

    def switch_text_role(role: Role) -> None:
        nonlocal text_role
        text_role = role
        add(Role.OTHER)

    parser.UseForeignDTD(True)  # so that &nbsp; and the like need no definition; nothing is ever fetched
    parser.StartElementHandler = lambda name, attributes: add(Role.OPEN, name, attributes)
    parser.EndElementHandler = lambda name: add(Role.CLOSE, name)
    parser.CharacterDataHandler = lambda data: add(text_role)
    parser.SkippedEntityHandler = lambda name, is_parameter: add(Role.OTHER if is_parameter else Role.TEXT)
    parser.CommentHandler = lambda data: add(Role.COMMENT)
    parser.ProcessingInstructionHandler = lambda target, data: add(Role.COMMENT)
    parser.StartCdataSectionHandler = lambda: switch_text_role(Role.CDATA)
    parser.EndCdataSectionHandler = lambda: switch_text_role(Role.TEXT)
    # Setting this handler also stops the parser from expanding entities.
    parser.DefaultHandler = lambda data: add(Role.TEXT if data.startswith("&") else Role.OTHER)
    try:
        parser.Parse(head + body + tail, True)
    except expat.ExpatError as error:
        unclosed = parser.ErrorByteIndex >= len(head) + len(body)
        _pair_tags(_finished(tokens, len(source)), "xml")  # too deep is the more useful message
        line = error.lineno + source.count("\n", 0, prolog)
        cause = "it ends inside an element" if unclosed else expat.ErrorString(error.code)
        raise ValueError(f"malformed XML at line {line}: {cause}") from None
    return [part for token in _finished(tokens, len(source)) for part in _with_embedded_html(token, source)]


def _with_embedded_html(token: Token, source: str) -> list[Token]:
    """Feeds and resource files keep HTML in CDATA sections."""
    content = source[token.start : token.end]
    if token.role is not Role.CDATA or not re.search(r"</[a-z]\w*>|<br ?/?>", content):
        return [token]
    try:
        parts = _parse_html(content)
    except ValueError:
        return [token]
    for part in parts:
        part.start += token.start
        part.end += token.start
    return parts


def _parse_text(source: str) -> list[Token]:
    """Plain text, such as an interface's message, may hold pairs of tags or Markdown. All else in it stays text."""
    return _parse_marks(source, find_code_blocks(source))


def _parse_markdown(source: str) -> list[Token]:
    return _parse_marks(source, find_code(source))


def _parse_marks(source: str, code: Iterable[Span]) -> list[Token]:
    marks, start = [], 0
    for block in code:
        marks += [*_paired_marks(source, start, block[0]), Token(Role.OTHER, *block)]
        start = block[1]
    tokens = [Token(Role.CDATA, 0)]
    for mark in [*marks, *_paired_marks(source, start, len(source))]:
        if mark.start >= tokens[-1].start:  # or else it lies inside a tag
            tokens += (Token(mark.role, mark.start, 0, mark.name), Token(Role.CDATA, mark.end))
    return _finished(tokens, len(source))


def _paired_marks(source: str, start: int, end: int) -> list[Token]:
    found = find_tags(source, start, end)
    tags = [Token(Role.CLOSE if tag["slash"] else Role.OPEN, tag.start(), tag.end(), tag["name"]) for tag in found]
    _pair_tags(tags, "text")
    pairs = [(opening, tags[opening.content_end]) for opening in tags if opening.is_closed]
    # A tag with a space after it is being talked about: "write <s> and </s>".
    marks = [tag for pair in pairs if source[pair[0].end] != " " for tag in pair]
    for opening, closing in find_markdown_pairs(source, start, end):
        name = source[slice(*opening)]
        marks += (Token(Role.OPEN, *opening, name), Token(Role.CLOSE, *closing, name))
    return sorted(marks, key=lambda mark: mark.start)


def _pair_tags(tokens: list[Token], format: str) -> None:
    """Finds where each element ends. In HTML, its closing tag may be missing or badly nested."""
    open_tags: list[Token] = []
    open_counts: Counter[str] = Counter()

    def end_innermost(index: int) -> Token:
        tag = open_tags.pop()
        tag.content_end = index
        open_counts[tag.name] -= 1
        return tag

    for index, token in enumerate(tokens):
        if token.role is Role.OPEN:
            while format == "html" and open_tags and open_tags[-1].name in _ENDS_IMPLICITLY.get(token.name, ()):
                end_innermost(index)
            open_tags.append(token)
            open_counts[token.name] += 1
            if len(open_tags) > MAX_DEPTH:
                raise ValueError(f"the markup is nested deeper than the limit of {MAX_DEPTH:,} elements")
        elif token.role is Role.CLOSE and open_counts[token.name]:
            while (tag := end_innermost(index)).name != token.name:
                pass
            tag.is_closed = True
    while open_tags:
        end_innermost(len(tokens))
