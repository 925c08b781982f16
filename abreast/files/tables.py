"""CSV and TSV files as people save them: any usual separator, blank rows, a title above the header."""

import csv
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import islice

from abreast.files.streams import MAX_LINE_BYTES, FilePath, display_name, file_type, read_lines

Row = tuple[int, list[str]]  # a line number and the cells that start there

_SEPARATORS = "\t,;|"
_LINES_TO_INSPECT = 50
_NEEDS_QUOTES = re.compile(r'["\t\n]')
_EXCEL_QUOTES = re.compile(r'["\t\n,]')


def read_table(path: FilePath, is_header: Callable[[list[str]], bool]) -> tuple[list[str] | None, Iterator[Row]]:
    """Returns the first row that `is_header` accepts and the rows below it, or None and all rows.

    Rows of empty cells are left out.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    with closing(_lines(path)) as lines:
        top = list(islice(lines, _LINES_TO_INSPECT))
    for index, line in enumerate(top):
        for separator in _SEPARATORS:
            header = [cell.strip() for cell in _cells(line, separator)]
            if is_header(header):
                return header, _rows(path, separator, skip=index + 1, quoted_header=line.startswith('"'))
    return None, _rows(path, _likeliest_separator(path, top), skip=0, quoted_header=False)


def _lines(path: FilePath) -> Generator[str]:
    """Spreadsheets on a Mac may end lines with a lone carriage return."""
    for line in read_lines(path):
        yield from line.split("\r")


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _likeliest_separator(path: FilePath, lines: list[str]) -> str:
    """The separator that divides the most lines. A tie goes to the one that is rarer in running text."""
    candidates = "\t" if file_type(path) == "tsv" and any("\t" in line for line in lines) else "\t;|,"
    return max(candidates, key=lambda separator: sum(len(_cells(line, separator)) > 1 for line in lines))


def _rows(path: FilePath, separator: str, *, skip: int, quoted_header: bool) -> Iterator[Row]:
    quoted = separator != "\t" or quoted_header or _tabs_are_quoted(path, skip)
    lines = (line + "\n" for line in islice(_lines(path), skip, None))
    quote = '"' if quoted else None
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, strict=True, skipinitialspace=True)
    number = skip + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield number, cells
            number = skip + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{display_name(path)}, line {number}: badly quoted ({error}); "
            'put the cell in quotes and double each " inside it'
        ) from None


def _tabs_are_quoted(path: FilePath, skip: int) -> bool:
    """Whether quotes in a TSV file are syntax, as spreadsheets write them, and not text, as in most corpora.

    They are syntax if writing the parsed cells as a spreadsheet would gives back the file.
    """
    record: list[str] = []

    def recorded_lines() -> Iterator[str]:
        for line in islice(_lines(path), skip, None):
            record.append(line)
            yield line + "\n"

    def written(cells: list[str], special: re.Pattern[str]) -> str:
        return "\t".join('"' + cell.replace('"', '""') + '"' if special.search(cell) else cell for cell in cells)

    try:
        for cells in csv.reader(recorded_lines(), delimiter="\t", strict=True):
            raw = "\n".join(record)
            if '"' in raw and raw not in (written(cells, _NEEDS_QUOTES), written(cells, _EXCEL_QUOTES)):
                return False
            record.clear()
    except csv.Error:
        return False
    return True
