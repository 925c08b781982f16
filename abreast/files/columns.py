"""Which of a file's columns hold the source and the target."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from abreast.tokenization.languages import identify

_SOURCE_ROLES = ("source", "src", "source_text", "source_term", "term", "text", "sentence")
_TARGET_ROLES = ("target", "tgt", "trg", "target_text", "target_term", "reference", "translation")
_LANGUAGE_NAMES = {
    name: code
    for code, *names in map(
        str.split,
        """ar arabic, cs czech, da danish, de german deutsch, el greek, en english englisch anglais, es spanish español,
        fi finnish, fr french français, he hebrew, hi hindi, hu hungarian, id indonesian, it italian italiano,
        ja japanese, ko korean, nl dutch, pl polish, pt portuguese, ro romanian română, ru russian, sv swedish,
        tr turkish, uk ukrainian, vi vietnamese, zh chinese""".split(","),
    )
    for name in names
}


def _normal(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def names_language(name: str, language: str | None) -> bool:
    """Whether a column's name is a code or a common name of the language."""
    if language is None or len(name) > 20:
        return False
    name = _normal(name)
    identity = identify(_LANGUAGE_NAMES.get(name, name))
    return name == _normal(language) or (identity is not None and identity == identify(language))


class Columns:
    """Finds columns named after the languages ("en", "EN-us", "English"), or else by role ("source", "target")."""

    def __init__(self, src_lang: str | None, tgt_lang: str | None) -> None:
        self.src_lang = src_lang
        self.tgt_lang = tgt_lang
        self._found: dict[tuple[str, ...], tuple[str | None, str | None]] = {}

    def find(self, names: Iterable[str]) -> tuple[str | None, str | None]:
        key = tuple(names)
        if key not in self._found:
            source = _find(key, self.src_lang, _SOURCE_ROLES)
            self._found[key] = source, _find([name for name in key if name != source], self.tgt_lang, _TARGET_ROLES)
        return self._found[key]

    @staticmethod
    def nested_key(row: Mapping[str, Any]) -> str | None:
        """The key under which a row keeps its texts, if it is of the form {"translation": {"en": ..., "de": ...}}."""
        return next((key for key in row if key.lower() == "translation" and isinstance(row[key], Mapping)), None)

    def wanted(self, need_target: bool) -> str:
        """What `find` looks for, as the end of an error message."""
        languages, roles = [self.src_lang], ["source"]
        if need_target:
            languages, roles = [self.src_lang, self.tgt_lang], ["source", "target"]
        choices = [" and ".join(f'"{name}"' for name in names) for names in (languages, roles) if all(names)]
        return ("columns named " if need_target else "a column named ") + ", or ".join(choices)

    def dataset_config(self, configs: list[str]) -> str:
        """The configuration for our two languages, in either order, or "" for the data set's default."""
        return next((config for config in configs if all(self.find(config.split("-")))), "")


def same_name(name: str) -> str:
    """Domains' names that differ only in case or in the space around them are one name."""
    return name.strip().casefold()


def label_name(feature: Any, value: Any) -> Any:
    """A `ClassLabel` column holds numbers, and -1 where there is no label. Other columns' values stay as they are."""
    names = getattr(feature, "names", None)
    if names is None:
        return value
    return names[value] if value in range(len(names)) else None


def read_domain(value: Any) -> str:
    """The name in a row's "domain" column. A whole number is a name too."""
    if value is None or (isinstance(value, str) and not value.strip()):
        raise ValueError('no "domain" is given, and every row needs one')
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f'"domain" must be a name, but is {value!r:.40}')
    return str(value).strip()


def rows_by_domain(corpus: Any) -> dict[str, list[int]]:
    """The rows of each domain that a corpus names, under its first spelling."""
    found: dict[str, tuple[str, list[int]]] = {}
    for row, value in enumerate(corpus["domain"][:] if "domain" in corpus.column_names else ()):
        if name := "" if value is None else str(value).strip():
            found.setdefault(same_name(name), (name, []))[1].append(row)
    return dict(found.values())


def _find(names: Iterable[str], language: str | None, roles: tuple[str, ...]) -> str | None:
    by_normal = {_normal(name): name for name in names}
    if language is not None and _normal(language) in by_normal:
        return by_normal[_normal(language)]
    by_language = (name for name in by_normal.values() if names_language(name, language))
    return next(by_language, None) or next((by_normal[role] for role in roles if role in by_normal), None)
