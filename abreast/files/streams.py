"""Lines in, and files out that are whole or absent."""

import gzip
import io
import json
import os
import shutil
import sys
import uuid
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

FilePath = str | os.PathLike[str]

MAX_LINE_BYTES = 100_000_000


def display_name(path: FilePath | None) -> str:
    return "standard input" if path is None else os.fspath(path)


def file_type(path: FilePath | None) -> str:
    """The suffix that says what a file holds: "jsonl" for train.JSONL.gz."""
    return Path(display_name(path).lower().removesuffix(".gz")).suffix.removeprefix(".")


def _is_gzip(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def read_lines(path: FilePath | None, *, keep_ends: bool = False) -> Generator[str]:
    """Streams the lines of a UTF-8 file, plain or gzip, or of standard input if `path` is None.

    Only a line feed ends a line. A byte order mark is dropped, and so is each LF or CRLF unless `keep_ends` is set.
    """
    name = display_name(path)
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path is None else None
        number = 0
        try:
            if path is not None:
                stream = stack.enter_context((gzip.open if _is_gzip(path) else open)(path, "rb"))
            while raw := stream.readline(MAX_LINE_BYTES + 1):
                number += 1
                if len(raw) > MAX_LINE_BYTES:
                    raise ValueError(f"{name}, line {number}: longer than the limit of {MAX_LINE_BYTES:,} bytes")
                line = raw.decode("utf-8-sig" if number == 1 else "utf-8")
                yield line if keep_ends else line.removesuffix("\n").removesuffix("\r")
        except UnicodeDecodeError as error:
            byte = error.object[error.start]
            raise ValueError(f"{name}, line {number}: not UTF-8 text (byte 0x{byte:02x}); save it as UTF-8") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise OSError(f"cannot read {name}: not a whole gzip file ({error})") from None
        except OSError as error:
            raise type(error)(f"cannot read {name}: {error.strerror or error}") from None


def read_json_lines(path: FilePath | None) -> Iterator[tuple[int, Any]]:
    """Streams the line number and value of each line that is not blank."""
    for number, line in enumerate(read_lines(path), start=1):
        if line.strip():
            yield number, parse_json_line(line, f"{display_name(path)}, line {number}")


def parse_json_line(line: str, place: str) -> Any:
    try:
        return json.loads(line)
    except (json.JSONDecodeError, RecursionError) as error:
        cause = f"{error.msg} at column {error.colno}" if isinstance(error, ValueError) else "nested too deeply"
        raise ValueError(f"{place}: not JSON Lines, which has one whole value a line ({cause})") from None


@contextmanager
def write_whole(path: FilePath | None, *, inputs: Iterable[FilePath | None] = ()) -> Iterator[IO[str]]:
    """Opens a UTF-8 file (gzip if so named) that appears only when the block ends without an error.

    None means standard output, and among `inputs` standard input. Writing over one of `inputs` is refused.
    """
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(newline="")
        yield sys.stdout
        return
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
        with _open_for_writing(path, named=path) as stream:
            yield stream
        return
    if any(_is_same_file(path, source) for source in inputs):
        raise ValueError(f"{os.fspath(path)} is also an input; write the output to another file")
    final = Path(path).resolve()
    partial = final.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with _open_for_writing(partial, named=path) as stream:
            if final.exists():
                shutil.copymode(final, partial)
            yield stream
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


def _open_for_writing(path: FilePath, *, named: FilePath) -> IO[str]:
    try:
        if _is_gzip(named):
            return gzip.open(path, "wt", encoding="utf-8", newline="")
        return open(path, "w", encoding="utf-8", newline="")
    except OSError as error:
        raise type(error)(f"cannot write {os.fspath(named)}: {error.strerror}") from None


def _is_same_file(path: FilePath, source: FilePath | None) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.stat(path), os.stat(sys.stdin.fileno() if source is None else source))
    return False
