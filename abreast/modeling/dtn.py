"""The translator with domains."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from .domain_choice import check_names
from .domains_setup import add_domains, load_domain, save_domain
from .model import AbreastForTranslation


class DTNForMultiDomainTranslation(AbreastForTranslation):
    """Has a transformation for each name in `config.domains` (Wang, Wang, Shi, Li and Tu, AAAI 2020)."""

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | Path,
        *args: Any,
        domains: Sequence[str] = (),
        addons: Sequence[str | Path] | str | Path = (),
        **kwargs: Any,
    ) -> Self:
        """The model has the checkpoint's own domains, then those of `addons`, then any new names in `domains`.

        A new domain translates exactly as the general path does, until `DTNTrainer` has trained it.
        """
        check_names(domains or ())
        loaded: Any = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        for path in [addons] if isinstance(addons, str | Path) else addons:
            load_domain(model, path)
        add_domains(model, domains or ())
        return loaded

    def add_domain(self, name: str) -> None:
        """Adds an untrained domain, unless the model has one of this name."""
        add_domains(self, [name])

    def save_domain(self, name: str, path: str | Path) -> None:
        """Saves one domain as an add-on, for any model with the same shared layers."""
        save_domain(self, name, path)

    def load_domain(self, path: str | Path, name: str | None = None) -> str:
        """Adds the domain in an add-on, under its own name or this one, and returns the name."""
        return load_domain(self, path, name)
