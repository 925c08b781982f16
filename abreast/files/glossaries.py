"""Glossaries in CSV and TSV files."""

import os

from abreast.files.columns import Columns, names_language
from abreast.files.streams import FilePath
from abreast.files.tables import read_table


def read_glossary(path: FilePath, *, src_lang: str | None, tgt_lang: str | None) -> dict[str, str | None]:
    """Reads terms and their translations. A term with no translation is to be left as it is.

    Without a header, terms are in the first column and translations in the second.
    """
    name, columns = os.fspath(path), Columns(src_lang, tgt_lang)

    def is_header(cells: list[str]) -> bool:
        # "source,Quelle" and "English,Englisch" are entries; "en,fr" is a header, if not the one that we need.
        source, target = columns.find(cells)
        is_code = source is not None and len(source) <= 3 and names_language(source, src_lang)
        return source is not None and (target is not None or is_code)

    header, rows = read_table(path, is_header)
    source_column, target_column, width = 0, 1, 2
    if header is not None:
        source, target = columns.find(header)
        if target is None and any(cell and cell != source for cell in header):
            raise ValueError(f"{name}: found {', '.join(header)}; needs {columns.wanted(need_target=True)}")
        width = len(header)
        source_column, target_column = header.index(source or ""), header.index(target) if target else width

    entries: dict[str, str | None] = {}
    lines: dict[str, int] = {}
    for number, row in rows:
        cells = [cell.strip() for cell in row] + [""] * (width + 1)
        term, translation = cells[source_column], cells[target_column] or None
        if any(cells[width:]):
            raise ValueError(
                f"{name}, line {number}: more than {width} cells; quote any cell that holds the separator, "
                f"or add a header with {columns.wanted(need_target=True)}"
            )
        if not term and translation:
            raise ValueError(f"{name}, line {number}: the translation {translation!r} has no term")
        if term and entries.setdefault(term, translation) != translation:
            raise ValueError(f"{name}, lines {lines[term]} and {number}: two different translations of {term!r}")
        lines.setdefault(term, number)
    if not entries:
        raise ValueError(f"{name} holds no terms")
    return entries
