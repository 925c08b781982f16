"""One reader for every corpus that we train on or evaluate with."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import batched, zip_longest
from typing import TYPE_CHECKING, Any

from abreast.files.columns import Columns, label_name, read_domain
from abreast.files.streams import FilePath, file_type, read_json_lines, read_lines
from abreast.files.tables import read_table

if TYPE_CHECKING:
    from datasets import Dataset

Record = dict[str, Any]

_JSON_TYPES = {"jsonl", "json", "ndjson"}
_TABLE_TYPES = {"csv", "tsv", "tab"}
_DATASET_NAME = re.compile(r"(?P<name>(?:\w[\w.-]*/)?\w[\w.-]*)(?::(?P<config>[\w.-]+))?")
_ROWS_AT_ONCE = 50_000


def read_corpus(
    source: FilePath,
    *,
    src_lang: str | None,
    tgt_lang: str | None,
    target_file: FilePath | None = None,
    split: str = "train",
    need_target: bool = True,
    need_domain: bool = False,
) -> "Dataset":
    """Reads a corpus into the columns "source" and, if it has one, "target". Other columns are kept.

    `source` is a JSON Lines, CSV, TSV, Parquet or text file, or the name of a data set ("name" or "name:config"),
    of which `split` is read. With `target_file`, both are text files with one sentence a line.
    Blank rows are left out; a row with one empty side is kept. With `need_domain`, each row must name a "domain".
    """
    name = os.fspath(source)
    reader = _Reader(name, Columns(src_lang, tgt_lang), need_target, need_domain)
    kind = file_type(name)
    if target_file is not None:
        if need_domain:
            raise ValueError('two text files have no domains; give one file with a "domain" column')
        if kind in _JSON_TYPES | _TABLE_TYPES | {"parquet"}:
            raise ValueError(f"{name} is a {kind} file, but a separate target file goes with a text file")
        records = _parallel_records(name, target_file)
    elif kind in _JSON_TYPES:
        records = reader.records("line", read_json_lines(name))
    elif kind in _TABLE_TYPES:
        records = reader.table_records()
    elif kind == "parquet":
        records = reader.records("row", enumerate(_parquet_rows(name), start=1))
    elif os.path.isdir(name) or _looks_like_dataset_name(name):
        records = reader.records("row", enumerate(_dataset_rows(name, reader.columns, split), start=1))
    else:
        records = reader.text_records()
    return _to_dataset(name, (record for record in records if (record["source"] + record.get("target", "")).strip()))


@dataclass
class _Reader:
    name: str
    columns: Columns
    need_target: bool
    need_domain: bool

    def text_records(self) -> Iterator[Record]:
        for line in read_lines(self.name):
            if self.need_target:
                raise ValueError(f"{self.name} is plain text, with no translations; give a target file as well")
            yield {"source": line}

    def table_records(self) -> Iterator[Record]:
        header, rows = read_table(self.name, lambda cells: self.columns.find(cells)[0] is not None)
        if header is None:
            raise ValueError(f"{self.name}: no header row; it needs {self.columns.wanted(self.need_target)}")
        names = [name for name in header if name]
        if len(set(names)) < len(names):
            raise ValueError(f"{self.name}: the header names a column twice: {', '.join(names)}")
        needed = 1 + max(header.index(name) for name in self.columns.find(header) if name is not None)

        def by_name(number: int, cells: list[str]) -> Record:
            if len(cells) < needed or any(cell.strip() for cell in cells[len(header) :]):
                raise ValueError(
                    f"{self.name}, line {number}: {len(cells)} cells under a header of {len(header)}; "
                    "quote any cell that holds the separator"
                )
            return {name: cell.strip() for name, cell in zip_longest(header, cells, fillvalue="") if name}

        body = ((number, cells) for number, cells in rows if [cell.strip() for cell in cells] != header)
        return self.records("line", ((number, by_name(number, cells)) for number, cells in body))

    def records(self, unit: str, rows: Iterable[tuple[int, Any]]) -> Iterator[Record]:
        for number, row in rows:
            try:
                yield self._record(row)
            except ValueError as error:
                raise ValueError(f"{self.name}, {unit} {number}: {error}") from None

    def _record(self, row: Any) -> Record:
        if not isinstance(row, Mapping):
            raise ValueError(f"expected one object a line, with {self.columns.wanted(self.need_target)}")
        others = dict(row)
        nested = self.columns.nested_key(row)
        texts = dict(others.pop(nested)) if nested else others
        source, target = self.columns.find(texts)
        if source is None or (target is None and self.need_target):
            raise ValueError(f"found {', '.join(texts) or 'nothing'}; needs {self.columns.wanted(self.need_target)}")
        record = {}
        for column, key in (("source", source), ("target", target)):
            if key is not None:
                text = texts.pop(key)
                record[column] = "" if text is None else text  # Tables export an empty cell as null.
                if not isinstance(record[column], str):
                    raise ValueError(f'"{key}" must be text, but is {record[column]!r:.40}')
        # Lower case, so that a "Domain" column is the "domain" column.
        is_blank = not "".join(record.values()).strip()
        record |= {key.lower(): value for key, value in others.items() if key.lower() not in ("source", "target")}
        if self.need_domain and not is_blank:
            record["domain"] = read_domain(record.get("domain"))
        return record


def _parallel_records(source: FilePath, target: FilePath) -> Iterator[Record]:
    counts = [0, 0]
    unmatched = False
    for pair in zip_longest(read_lines(source), read_lines(target)):
        counts = [count + (line is not None) for count, line in zip(counts, pair, strict=True)]
        if None in pair:
            unmatched |= any(line and line.strip() for line in pair)  # blank lines at the end do not count
        else:
            yield {"source": pair[0], "target": pair[1]}
    if unmatched:
        raise ValueError(
            f"parallel files must have the same number of lines, but {os.fspath(source)} has {counts[0]} "
            f"and {os.fspath(target)} has {counts[1]}"
        )


def _parquet_rows(path: str) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        with open(path, "rb") as stream:
            for batch in pyarrow.parquet.ParquetFile(stream).iter_batches():
                yield from batch.to_pylist(maps_as_pydicts="strict")
    except pyarrow.ArrowException as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from None


def _looks_like_dataset_name(name: str) -> bool:
    """A mistyped path must give "no such file", not a request to the Hub."""
    is_path = os.path.exists(name) or os.path.isdir(os.path.dirname(name)) or file_type(name).isalpha()
    return not is_path and _DATASET_NAME.fullmatch(name) is not None


def _dataset_rows(name: str, columns: Columns, split: str) -> Iterator[Record]:
    import datasets

    try:
        if any(os.path.exists(os.path.join(name, marker)) for marker in ("state.json", "dataset_dict.json")):
            saved = datasets.load_from_disk(name)
            dataset = saved[split] if isinstance(saved, datasets.DatasetDict) else saved
        elif os.path.isdir(name):
            dataset = datasets.load_dataset(name, split=split)
        else:
            path, _, config = name.partition(":")
            config = config or columns.dataset_config(datasets.get_dataset_config_names(path))
            dataset = datasets.load_dataset(path, config or None, split=split)
    except Exception as error:  # the library and the Hub client raise many types
        cause = " ".join(str(error).split())
        raise ValueError(f'{name} is not a file, nor a data set with a "{split}" split: {cause}') from error
    domains = dataset.features.get("domain")
    for batch in dataset.with_format("arrow").iter(_ROWS_AT_ONCE):
        for row in batch.to_pylist():
            if domains is not None:
                row["domain"] = label_name(domains, row["domain"])
            yield row


def _to_dataset(name: str, records: Iterator[Record]) -> "Dataset":
    import pyarrow
    from datasets import Dataset

    tables = []
    try:
        for batch in batched(records, _ROWS_AT_ONCE, strict=False):
            keys = dict.fromkeys(key for record in batch for key in record)
            tables.append(pyarrow.table({key: [record.get(key) for record in batch] for key in keys}))
        if not tables:
            raise ValueError(f"{name} holds no sentences")
        table = pyarrow.concat_tables(tables, promote_options="permissive")
    except (pyarrow.ArrowException, OverflowError, UnicodeEncodeError) as error:
        raise ValueError(f"{name}: each column must hold valid values of one type ({error})") from None
    if "target" in table.column_names and (missing := table["target"].null_count):
        raise ValueError(f"{name}: {missing} of {len(table)} rows have no target; give one in every row or in none")
    return Dataset(table)
