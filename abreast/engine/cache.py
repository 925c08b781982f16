"""Built graphs on disk: a folder for each model's identity, and in it an entry for each graph."""

import json
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock
from huggingface_hub.constants import HF_HOME

from .identity import digest_files

logger = logging.getLogger(__name__)

_MANIFEST = "manifest.json"
_UNUSED_SECONDS = 30 * 24 * 3600


def cache_root() -> Path:
    return Path(os.environ.get("ABREAST_CACHE") or Path(HF_HOME, "abreast"))


class ModelCache:
    def __init__(self, identity: str) -> None:
        self.folder = cache_root() / identity

    def entry(self, name: str, build: Callable[[Path], None]) -> Path:
        """The entry's folder. If it is missing or damaged, `build` first writes its files into an empty one."""
        entry = self.folder / name
        if not _is_whole(entry):
            if not _make_writable(self.folder):
                self.folder = Path(_scratch_root(self.folder.parent).name, self.folder.name)
                return self.entry(name, build)
            with FileLock(self.folder / f"{name}.lock"):
                if not _is_whole(entry):  # Another process may have built it meanwhile.
                    _write(entry, build)
            _remove_unused(self.folder.parent)
        if os.access(self.folder, os.W_OK):
            self.folder.touch()
        return entry


def _make_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


@cache
def _scratch_root(unwritable: Path) -> tempfile.TemporaryDirectory[str]:
    logger.warning(f"Cannot write to {unwritable}, so each start builds the engine. Set ABREAST_CACHE to a folder.")
    return tempfile.TemporaryDirectory(prefix="abreast-")


def _digests(folder: Path) -> dict[str, str]:
    return {file.name: digest_files([file]) for file in folder.iterdir() if file.name != _MANIFEST}


def _is_whole(entry: Path) -> bool:
    try:
        return json.loads((entry / _MANIFEST).read_bytes()) == _digests(entry)
    except OSError, ValueError:
        return False


def _write(entry: Path, build: Callable[[Path], None]) -> None:
    with tempfile.TemporaryDirectory(prefix="building-", dir=entry.parent) as scratch:
        draft = Path(scratch, "entry")
        draft.mkdir()
        build(draft)
        (draft / _MANIFEST).write_text(json.dumps(_digests(draft)))
        shutil.rmtree(entry, ignore_errors=True)
        draft.rename(entry)


def _remove_unused(root: Path) -> None:
    """Each fine-tuned checkpoint leaves a folder, so those that nobody has opened for a month go."""
    for folder in root.glob("engine-" + "[0-9a-f]" * 32):
        if time.time() - folder.stat().st_mtime > _UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
