"""From what a caller says of domains, by name or with "auto", to each row's index."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..files.columns import same_name
from .domains import GENERAL
from .routing import Router

AUTO = "auto"
MAX_DOMAINS = 256

DomainArgument = str | Sequence[str | None] | None


def check_names(names: Sequence[Any]) -> None:
    if isinstance(names, str):
        raise ValueError(f"domains must be a list of names, not the text {names!r}.")
    if len(names) > MAX_DOMAINS:
        raise ValueError(f"There are {len(names):,} domains, and a model's limit is {MAX_DOMAINS}.")
    seen = set()
    for name in names:
        if not isinstance(name, str) or same_name(name) in ("", AUTO):
            raise ValueError(f'A domain\'s name must be text, and neither blank nor "{AUTO}": {name!r}.')
        if same_name(name) in seen:
            raise ValueError(f"The domain {name!r} is named twice.")
        seen.add(same_name(name))


def is_per_row(domain: Any) -> bool:
    return hasattr(domain, "__len__") and not isinstance(domain, str)


def per_row(domain: Any, rows: int) -> list[Any]:
    if not is_per_row(domain):
        return [domain] * rows
    if len(domain) != rows:
        raise ValueError(f"domain has {len(domain)} names for {rows} texts. Give one name, or one for each text.")
    return list(domain)


class DomainChoice:
    """A model's domains as they are now. Any model will do: most have none."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.names: list[str] = [*(getattr(model.config, "domains", None) or ())]
        self._indices = {same_name(name): index for index, name in enumerate(self.names)}

    def __contains__(self, name: str) -> bool:
        return same_name(name) in self._indices

    def index(self, name: Any) -> int:
        if name is None:
            return GENERAL
        if not self.names:
            raise ValueError(f"This model has no domains, so it cannot use {name!r}. Train some: abreast train dtn")
        if not isinstance(name, str) or name not in self:
            raise ValueError(f"Unknown domain {name!r}. This model's domains are: {', '.join(self.names)}.")
        return self._indices[same_name(name)]

    def name(self, index: int) -> str | None:
        return None if index == GENERAL else self.names[index]

    def is_auto(self, name: Any) -> bool:
        return bool(self.names) and isinstance(name, str) and same_name(name) == AUTO

    @cached_property
    def _router(self) -> Router:
        return Router(np.stack([domain.token_counts.cpu().numpy() for domain in self.model.domains]))

    def route(self, tokens: Sequence[int], excluded: Sequence[int] = ()) -> int:
        chosen = self._router.choose(tokens, excluded)
        return GENERAL if chosen is None else chosen

    def indices(self, domain: DomainArgument, sources: Sequence[Sequence[int]]) -> list[int]:
        rows = zip(per_row(domain, len(sources)), sources, strict=True)
        return [self.route(source) if self.is_auto(name) else self.index(name) for name, source in rows]
