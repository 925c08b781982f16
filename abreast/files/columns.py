"""Which of a file's columns hold the source and the target."""

import re
from collections.abc import Iterable

_SOURCE_NAMES = ("source", "src", "source_text", "text", "sentence")
_TARGET_NAMES = ("target", "tgt", "trg", "target_text", "reference", "translation")


def _normal(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _base(code: str) -> str:
    return _normal(code).partition("_")[0]


class Columns:
    """Finds columns named after the languages ("en", "EN-us"), or else by their roles ("source", "target")."""

    def __init__(self, src_lang: str | None, tgt_lang: str | None) -> None:
        self.src_lang = src_lang
        self.tgt_lang = tgt_lang
        self._found: dict[tuple[str, ...], tuple[str | None, str | None]] = {}

    def find(self, names: Iterable[str]) -> tuple[str | None, str | None]:
        key = tuple(names)
        if key not in self._found:
            source = _find(key, self.src_lang, _SOURCE_NAMES)
            self._found[key] = source, _find([name for name in key if name != source], self.tgt_lang, _TARGET_NAMES)
        return self._found[key]

    def wanted(self, need_target: bool) -> str:
        """What `find` looks for, as the end of an error message."""
        languages, roles = [self.src_lang], ["source"]
        if need_target:
            languages, roles = [self.src_lang, self.tgt_lang], ["source", "target"]
        choices = [" and ".join(f'"{name}"' for name in names) for names in (languages, roles) if all(names)]
        return ("columns named " if need_target else "a column named ") + ", or ".join(choices)

    def dataset_config(self, configs: list[str]) -> str:
        """The configuration for our two languages, in either order, or "" for the data set's default."""
        pair = {_base(self.src_lang or ""), _base(self.tgt_lang or "")}
        return next((config for config in configs if {_base(code) for code in config.split("-")} == pair), "")


def _find(names: Iterable[str], language: str | None, roles: tuple[str, ...]) -> str | None:
    by_normal = {_normal(name): name for name in names}
    if language is not None:
        if _normal(language) in by_normal:
            return by_normal[_normal(language)]
        pattern = re.compile(re.escape(_base(language)) + r"(_[a-z]{2}|_[a-z]{4}|_\d{3})?")
        for normal, name in by_normal.items():
            if pattern.fullmatch(normal):
                return name
    return next((by_normal[role] for role in roles if role in by_normal), None)
