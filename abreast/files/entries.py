"""A file to translate, as a stream of texts that each know how to write their result."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from abreast.files.columns import Columns
from abreast.files.streams import FilePath, display_name, file_type, parse_json_line, read_lines
from abreast.tokenization.markup import Role, parse_markup
from abreast.tokenization.sentences import check_unbroken_length

_FORMATS_BY_SUFFIX = {
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("md", "markdown"), "markdown"),
    **dict.fromkeys(("html", "htm", "xhtml"), "html"),
    **dict.fromkeys(("xml", "dita", "svg", "rss"), "xml"),
}
_NOT_TEXT = ("csv", "parquet", "pdf", "docx", "xlsx")
_DECLARED_ENCODING = re.compile(r"""<(?:\?xml|meta)\s[^<>]*?(?:encoding|charset)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
# Valid in JSON, but many programs take them for line ends.
_LINE_SEPARATORS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


@dataclass
class Entry:
    """A line, a row's field or a whole document."""

    place: str
    text: str
    ending: str = "\n"
    row: str | None = None  # the JSON object that it came from
    is_ascii: bool = False  # the document declares an encoding that is not UTF-8

    def __len__(self) -> int:
        return len(self.row or self.text)

    def written(self, result: Mapping[str, Any], as_json: bool) -> str:
        if as_json or self.row is not None:
            if self.row and "domain" in result and "domain" in json.loads(self.row):  # The row's own label stays.
                result = {"chosen_domain" if key == "domain" else key: value for key, value in result.items()}
            added = json.dumps(result, ensure_ascii=False).translate(_LINE_SEPARATORS)
            # The row is extended as text, so that its own values keep their spelling.
            return f"{self.row[:-1]}, {added[1:]}\n" if self.row else f"{added}\n"
        text = result["translation_text"]
        return (text.encode("ascii", "xmlcharrefreplace").decode() if self.is_ascii else text) + self.ending


def read_entries(
    path: FilePath | None, format: str | None, field: str | None, src_lang: str | None
) -> tuple[Iterator[Entry], str]:
    """The entries of a file, and the format of their text. In JSON Lines, that may be markup too."""
    suffix = file_type(path)
    if format is None and suffix in _NOT_TEXT:
        raise ValueError(
            f"{display_name(path)}: {suffix} files cannot be translated; use text, JSON Lines, HTML or XML"
        )
    by_suffix = _FORMATS_BY_SUFFIX.get(suffix, "text")
    if field is not None or format == "jsonl" or (by_suffix == "jsonl" and format != "text"):
        inner = format if format in ("markdown", "html", "xml") else "text"
        return _checked(_rows(path, field, Columns(src_lang, None)), inner), inner
    format = format or by_suffix
    if format == "markdown":
        whole = Entry(display_name(path), "".join(read_lines(path, keep_ends=True)), ending="")
        return _checked(iter([whole]), format), format
    return (_checked(_lines(path), format) if format == "text" else _document(path, format)), format


def _checked(entries: Iterator[Entry], format: str) -> Iterator[Entry]:
    """Refuses what the pipeline would, but says where it is."""
    for entry in entries:
        try:
            if format in ("text", "markdown"):
                check_unbroken_length(entry.text)
            else:
                parse_markup(entry.text, format)
        except ValueError as error:
            raise ValueError(f"{entry.place}: {error}") from None
        yield entry


def _line_entry(name: str, number: int, line: str) -> Entry:
    ending = "\r\n" if line.endswith("\r\n") else "\n"
    return Entry(f"{name}, line {number}", line.removesuffix(ending), ending)


def _lines(path: FilePath | None) -> Iterator[Entry]:
    name = display_name(path)
    for number, line in enumerate(read_lines(path, keep_ends=True), start=1):
        yield _line_entry(name, number, line)


def _document(path: FilePath | None, format: str) -> Iterator[Entry]:
    """One entry, unless the file is a list of fragments: no tag or element in it runs over a line's end."""
    name = display_name(path)
    lines = list(read_lines(path, keep_ends=True))
    source = "".join(lines)
    try:
        tokens = parse_markup(source, format)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    starts = [*(token.start for token in tokens), len(source)]
    ends = (starts[token.content_end] if token.role is Role.OPEN else token.end for token in tokens)
    spans = (
        (token.start, max(token.end, end))
        for token, end in zip(tokens, ends, strict=True)
        if token.role is not Role.TEXT
    )
    is_whole = any(token.role is Role.OTHER for token in tokens) or any(source.find("\n", *span) >= 0 for span in spans)
    if is_whole:
        declared = _DECLARED_ENCODING.search(source, 0, 2000)
        is_ascii = declared is not None and declared[1].lower() not in ("utf-8", "utf8") and source.isascii()
        yield Entry(name, source, ending="", is_ascii=is_ascii)
    else:
        yield from (_line_entry(name, number, line) for number, line in enumerate(lines, start=1))


def _rows(path: FilePath | None, field: str | None, columns: Columns) -> Iterator[Entry]:
    for entry in _lines(path):
        if line := entry.text.strip():
            row = parse_json_line(line, entry.place)
            if isinstance(row, str):
                yield Entry(entry.place, row, row="")
            else:
                yield Entry(entry.place, _field_of(row, field, columns, entry.place), row=line)


def _field_of(row: Any, field: str | None, columns: Columns, place: str) -> str:
    if not isinstance(row, dict):
        raise ValueError(f"{place}: expected a JSON object or string, not {row!r:.40}")
    if "translation_text" in row:
        raise ValueError(f'{place}: the row has a "translation_text" already; rename it, or it would be lost')
    if field is None:
        texts = row.get(columns.nested_key(row), row)
        field = columns.find(texts)[0]
        if field is None:
            raise ValueError(f"{place}: found {', '.join(texts) or 'no keys'}; name the one to translate with --field")
        value = texts[field]
    else:
        value = row
        for key in [field] if field in row else field.split("."):
            if not isinstance(value, dict) or key not in value:
                raise ValueError(f'{place}: the row has no "{field}"; it has {", ".join(row)}')
            value = value[key]
    if not isinstance(value, str):
        raise ValueError(f'{place}: "{field}" must be text, but is {value!r:.40}')
    return value
