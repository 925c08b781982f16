"""Giving a model its domains, new or from add-ons."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from .addons import load_addon, save_addon
from .domain_choice import DomainChoice, check_names
from .domains import Domain, make_classifiers
from .network import Network

ADDON_KIND = "domain"


def _initialized(model: Network, part: nn.Module) -> nn.Module:
    part.apply(model._init_weights)
    return part.to(model.device, model.dtype).train(model.training)


@torch.no_grad()
def _new_domain(model: Network) -> Domain:
    """It starts as the identity. Behind its zeros it has the last encoder layer's weights, and so learns sooner."""
    domain = Domain(model.config)
    _initialized(model, domain)
    skipped = (".output.",) if model.config.pre_norm else (".output.", ".norm.")
    weights = model.encoder.layers[-1].state_dict()
    copied = {name: weight for name, weight in weights.items() if not any(part in name for part in skipped)}
    domain.transformation.load_state_dict(copied, strict=False)
    domain.adapter.expand.weight.normal_(std=model.config.hidden_size**-0.5)
    return domain


def _place(model: Network, name: str, domain: Domain) -> None:
    names = [*(model.config.domains or ()), name.strip()]
    check_names(names)
    model.domains.append(domain)
    model.config.domains = names


def add_domains(model: Network, names: Sequence[str], seed: int = 0) -> None:
    """Adds those of `names` that the model lacks. Every process gets the same weights."""
    check_names(names)
    choice = DomainChoice(model)
    new = [name for name in names if name not in choice]
    check_names([*choice.names, *new])
    for name in new:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            _place(model, name, _new_domain(model))


def set_classifiers(model: Network, names: Sequence[str] | None, seed: int) -> None:
    """Gives the model classifiers for these domains, or none. Those that it has go on learning, if they fit."""
    if names != model.config.classified_domains:
        model.config.classified_domains = None if names is None else list(names)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            model.domain_classifiers = make_classifiers(model.config)
            if model.domain_classifiers is not None:
                _initialized(model, model.domain_classifiers)


def save_domain(model: Network, name: str, path: str | Path) -> None:
    choice = DomainChoice(model)
    index = choice.index(str(name))
    name = choice.names[index]
    settings = {"name": name, "languages": (model.config.domain_languages or {}).get(name)}
    save_addon(path, model, ADDON_KIND, model.domains[index].state_dict(), settings)


def load_domain(model: Network, path: str | Path, name: str | None = None) -> str:
    addon, domain = load_addon(path, model, ADDON_KIND), _new_domain(model)
    name = addon.settings["name"] if name is None else name
    check_names([name])
    if name in DomainChoice(model):
        raise ValueError(f"This model has a domain {name!r} already. Load {path} under another name.")
    addon.require(domain.state_dict())
    domain.load_state_dict(addon.tensors)
    _place(model, name, domain)
    note_languages(model, [name.strip()], addon.settings["languages"])
    return name.strip()


def note_languages(model: Network, names: Sequence[str], languages: Sequence[str | None] | None) -> None:
    """Records the source and target language that these domains were trained on, where they are known."""
    if languages and any(languages):
        model.config.domain_languages = (model.config.domain_languages or {}) | dict.fromkeys(names, list(languages))
