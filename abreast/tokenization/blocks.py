"""Divides parsed markup into blocks of plain text, each with the places of its inline tags."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count, groupby

import regex

from abreast.tokenization.markup import Role, Token
from abreast.tokenization.protected import FIRST_PICTURE_OBJECT, FIRST_WORD_OBJECT
from abreast.tokenization.rewriting import Edit, Rewrite

_FORMATTING = frozenset("b big del em font i ins mark q s small span strike strong sub sup u".split())
_UNTRANSLATED = frozenset(
    "code codeblock codeph kbd math pre programlisting rp rt samp script style textarea tt var xliff:g".split()
)
_UNTRANSLATED_CLASS = re.compile(r"notranslate|material-(?:icons|symbols)[\w-]*")  # an icon's text is its name
_BLOCKS = frozenset(
    """address article aside blockquote body caption center codeblock dd details dialog div dl dt fieldset figcaption
    figure footer form h1 h2 h3 h4 h5 h6 head header hr html legend li link listitem main menu meta nav noscript ol
    optgroup option p para pre programlisting script section select style summary table tbody td textarea tfoot th
    thead title tr ul""".split()
)
_XLIFF_CODES = frozenset({"bpt", "ept", "it", "ph"})  # with an id, these hold the original file's own markup
_PICTURES = frozenset({"img", "svg", "image", "input"})
_LETTER = re.compile(r"[^\W\d_]")
_HTML_ENTITY = re.compile(
    r"&(?:#[0-9]{1,8};?|#[xX][0-9a-fA-F]{1,8};?|[A-Za-z_][\w.:-]{0,60};|(?:amp|lt|gt|nbsp|copy)\b)"
)
_TAG = re.compile(r"<[^<>]*>")
_NOTE_MARK = re.compile(r"\[\w{1,3}\]|(?P<may_be_power>\(?\d{1,3}\)?(?:[,–-] ?\d{1,3})*|[a-z]|[*†‡]{1,3})")
_WORD_END = regex.compile(r"(?r)\p{L}{2}\p{Ll}")  # too long for a unit or a variable
_PAUSES = tuple('.,;:!?”"')
_LONGEST_NOTE = 2_000  # with the markup of its link
_MAX_OBJECTS = 60_000
LINE_BREAK = "\u2029"


@dataclass
class Element:
    """Inline markup at a span of a block's text. An empty element, or a comment, is an `opening` with no `closing`."""

    start: int
    end: int
    opening: str
    closing: str = ""
    children: list[Element] = field(default_factory=list)
    replaces_space: bool = False  # it stands where the text has a space for the model, as <br> does


@dataclass
class Block:
    """Text that is translated together, from `start` in the source. `plain` rewrites that source without markup."""

    start: int
    plain: Rewrite
    elements: list[Element]
    spellings: dict[str, list[str]]  # how the source wrote a character, each time: an entity, or an object's markup
    format: str
    is_cdata: bool  # as all plain text is
    keeps_lines: bool


class _Use(Enum):
    TEXT = auto()
    TAG = auto()  # one of an inline element's two tags
    OBJECT = auto()  # inline, and copied whole
    BOUNDARY = auto()


def find_blocks(source: str, tokens: list[Token], format: str) -> Iterator[Block]:
    parts = _Classifier(source, tokens, format).parts()
    for is_boundary, run in groupby(parts, key=lambda part: part.use is _Use.BOUNDARY):
        if not is_boundary:
            block_parts = list(run)
            if any(part.use is _Use.TEXT and _LETTER.search(source, part.start, part.end) for part in block_parts):
                yield _BlockBuilder(source, block_parts, format).build()


@dataclass(slots=True)
class _Part:
    use: _Use
    token: Token
    start: int
    end: int
    keeps_lines: bool = False


class _Classifier:
    """Decides which tags lie inside sentences. XML has no list of inline names, so the text around a tag decides."""

    def __init__(self, source: str, tokens: list[Token], format: str) -> None:
        self._source, self._tokens, self._is_html = source, tokens, format != "xml"
        # Running counts answer "is there one inside this element?" at once.
        self._breaks = self._running_count([self._is_break(token) for token in tokens])
        self._yeses = self._running_count([_translate_attribute(token) is True for token in tokens])

    @staticmethod
    def _running_count(flags: list[bool]) -> list[int]:
        counts = [0]
        for flag in flags:
            counts.append(counts[-1] + flag)
        return counts

    def _is_break(self, token: Token) -> bool:
        if token.role is Role.OPEN and not token.is_closed:
            return True
        return token.role is Role.OTHER or token.name.lower() in _BLOCKS

    def parts(self) -> Iterator[_Part]:
        tokens = self._tokens
        # One entry per open element: where it ends, and whether it is translated, in a sentence, or keeps its lines.
        scopes = [(len(tokens), True, self._flows(0, len(tokens)), False)]
        inline_closings = set()
        index = 0
        while index < len(tokens):
            while index >= scopes[-1][0]:
                scopes.pop()
            _, translated, flows, keeps_lines = scopes[-1]
            token, use, last = tokens[index], _Use.BOUNDARY, index
            is_inline = translated and flows and not self._is_break(token)
            if token.role in (Role.TEXT, Role.CDATA):
                use = _Use.TEXT if translated else _Use.BOUNDARY
            elif token.role is Role.CLOSE:
                use = _Use.TAG if index in inline_closings else _Use.BOUNDARY
            elif token.role is not Role.OPEN:
                use = _Use.OBJECT if is_inline else _Use.BOUNDARY
            else:
                end = token.content_end
                wanted = _translate_attribute(token)
                translated = translated and not self._is_code(token) if wanted is None else wanted
                is_inline &= token.name == "svg" or self._breaks[end] == self._breaks[index]
                if is_inline and self._is_object(index, translated):
                    use, last = _Use.OBJECT, end
                else:
                    if is_inline and translated:
                        use = _Use.TAG
                        inline_closings.add(end)
                    keeps_lines = token.attributes.get("xml:space", "preserve" * keeps_lines) == "preserve"
                    flows = is_inline or self._flows(index + 1, end)
                    scopes.append((end, translated, flows, keeps_lines))
            yield _Part(use, token, token.start, tokens[last].end, keeps_lines)
            index = last + 1

    def _is_code(self, token: Token) -> bool:
        return token.name.lower() in _UNTRANSLATED or (
            token.name in _XLIFF_CODES and "id" in token.attributes and "conref" not in token.attributes
        )

    def _is_object(self, index: int, translated: bool) -> bool:
        token = self._tokens[index]
        end = token.content_end
        if not translated:
            return self._yeses[end] == self._yeses[index]
        if token.name in _PICTURES or end == index + 1:
            return True
        is_short = self._tokens[end].start - token.end <= 3
        if token.name == "sup" and _note_mark(self._source, token.start, self._tokens[end].end):
            return True
        return token.name in ("sub", "sup") and is_short

    def _flows(self, start: int, end: int) -> bool:
        """Whether the children between two tokens form running text, and not a row of separate items."""
        names = []
        index = start
        has_line_breaks = has_spaces = False
        while index < end:
            token = self._tokens[index]
            if token.role in (Role.TEXT, Role.CDATA):
                text = _HTML_ENTITY.sub(" ", self._source[token.start : token.end])
                if _LETTER.search(text) or re.search(r"[.!?]", text):
                    return True
                has_line_breaks |= "\n" in text
                has_spaces = True
            elif token.role in (Role.OPEN, Role.EMPTY):
                names.append(token.name)
            index = max(index + 1, token.content_end)
        if self._is_html:
            return not _FORMATTING.isdisjoint(names)
        return has_spaces and not has_line_breaks and not _FORMATTING.isdisjoint(names)


def _note_mark(source: str, start: int, end: int) -> re.Match[str] | None:
    """Matches an element whose text could mark a footnote."""
    return None if end - start > _LONGEST_NOTE else _NOTE_MARK.fullmatch(html.unescape(_TAG.sub("", source[start:end])))


def _translate_attribute(token: Token) -> bool | None:
    attributes = token.attributes
    if not attributes:
        return None
    value = attributes.get("translate", attributes.get("its:translate", attributes.get("translatable")))
    if value is not None:
        return value.lower() not in ("no", "false")
    return False if any(map(_UNTRANSLATED_CLASS.fullmatch, (attributes.get("class") or "").split())) else None


class _BlockBuilder:
    def __init__(self, source: str, parts: list[_Part], format: str) -> None:
        self._source, self._parts, self._format = source, parts, format
        self._start = parts[0].start
        self._raw = source[self._start : parts[-1].end]
        self._edits: list[Edit] = []
        self._length = 0  # of the plain text so far
        self._tail = ""  # its last few characters
        self._open = [Element(0, 0, "")]
        self._spellings: dict[str, list[str]] = {}
        self._in_use = set(self._raw) | set(html.unescape(self._raw))
        self._codes = {first: count(first) for first in (FIRST_WORD_OBJECT, FIRST_PICTURE_OBJECT)}
        # The first characters of the text that follows each part.
        self._ahead = [""] * len(parts)
        for index in range(len(parts) - 1, 0, -1):
            part = parts[index]
            text = html.unescape(source[part.start : part.end][:200]) if part.use is _Use.TEXT else ""
            self._ahead[index - 1] = (text + self._ahead[index])[:200]

    def build(self) -> Block:
        for index, part in enumerate(self._parts):
            if part.use is _Use.TEXT:
                self._add_text(part)
            elif part.use is _Use.OBJECT:
                self._add_object(part, self._ahead[index])
            else:
                self._add_tag(part, index)
        plain = Rewrite(self._raw, self._edits)
        is_cdata = any(part.token.role is Role.CDATA for part in self._parts)
        keeps_lines = is_cdata or self._parts[0].keeps_lines
        return Block(self._start, plain, self._open[0].children, self._spellings, self._format, is_cdata, keeps_lines)

    def _grow(self, text: str) -> None:
        self._length += len(text)
        self._tail = (self._tail + text[-200:])[-200:]

    def _replace(self, start: int, end: int, text: str) -> None:
        self._edits.append((start - self._start, end - self._start, text))
        self._grow(text)

    def _add_text(self, part: _Part) -> None:
        position = part.start
        entities = _HTML_ENTITY.finditer(self._source, part.start, part.end) if part.token.role is Role.TEXT else ()
        for match in entities:
            self._grow(self._source[position : match.start()])
            position = match.end()
            character = html.unescape(match[0])
            if character.isspace():
                self._add_point(match.start(), match.end(), " ")
            elif len(character) == 1 and character != "\ufffd" and ord(character) < FIRST_WORD_OBJECT:
                self._spellings.setdefault(character, []).append(match[0])
                self._replace(match.start(), match.end(), character)
            else:  # an entity that the document defines for itself
                self._add_stand_in(match.start(), match.end(), FIRST_WORD_OBJECT)
        self._grow(self._source[position : part.end])

    def _add_tag(self, part: _Part, index: int) -> None:
        markup = self._source[part.start : part.end]
        if part.token.role is Role.CLOSE:
            element = self._open.pop()
            element.end, element.closing = self._length, markup
            self._replace(part.start, part.end, "")
            return
        # In <a>Home</a><a>About</a>, only the tags divide the words.
        previous = self._parts[index - 1]
        follows_element = index and previous.use is _Use.TAG and previous.token.role is Role.CLOSE
        is_count = self._ahead[index][:1].isdigit() and _WORD_END.match(self._tail)  # Inbox<b>3</b>
        if is_count or (follows_element and self._tail[-1:].isalnum() and self._ahead[index][:1].isupper()):
            self._add_point(part.start, part.start, " ")
        element = Element(self._length, self._length, markup)
        self._open[-1].children.append(element)
        self._open.append(element)
        self._replace(part.start, part.end, "")

    def _add_object(self, part: _Part, ahead: str) -> None:
        token, before, after = part.token, self._tail[-1:], ahead[:1]
        is_empty = token.role is not Role.OPEN or self._source.startswith("</", token.end)
        if token.role is Role.COMMENT or token.name in ("wbr", "rp", "rt") or self._is_note(part):
            self._add_point(part.start, part.end, "")
        elif token.name in ("br", "lb"):
            continues = ahead.lstrip()[:1].islower() and re.search(r"[\w,]\s*$", self._tail)
            self._add_point(part.start, part.end, " " if continues else LINE_BREAK)
        elif token.name in _PICTURES or (is_empty and self._format == "html"):
            if before.isspace() and after.isspace():
                self._add_stand_in(part.start, part.end, FIRST_PICTURE_OBJECT)
            else:
                self._add_point(part.start, part.end, " " * (before.isalnum() and after.isalnum()))
        elif is_empty and (before.isalnum() or after.isalnum() or (before in ".!?" and before)):
            self._add_point(part.start, part.end, " " * (before.isalnum() and after.isalnum()))
        else:
            self._add_stand_in(part.start, part.end, FIRST_WORD_OBJECT)

    def _is_note(self, part: _Part) -> bool:
        mark = _note_mark(self._source, part.start, part.end) if part.token.name == "sup" else None
        if mark is None or not mark["may_be_power"]:
            return mark is not None
        return self._tail.endswith(_PAUSES) or _WORD_END.match(self._tail) is not None

    def _add_point(self, start: int, end: int, text: str) -> None:
        markup = self._source[start:end]
        self._open[-1].children.append(Element(self._length, self._length, markup, replaces_space=bool(text)))
        self._replace(start, end, text)

    def _add_stand_in(self, start: int, end: int, first: int) -> None:
        code = next(code for code in self._codes[first] if code > first + _MAX_OBJECTS or chr(code) not in self._in_use)
        if code > first + _MAX_OBJECTS:
            raise ValueError(f"one paragraph holds more than the limit of {_MAX_OBJECTS:,} untranslated elements")
        self._spellings[chr(code)] = [self._source[start:end]]
        self._replace(start, end, chr(code))
