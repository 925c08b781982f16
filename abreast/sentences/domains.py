"""A model's domains, for one pair of languages."""

from collections.abc import Sequence
from typing import Any

from ..modeling.domain_choice import DomainChoice
from ..tokenization.languages import LanguagePair, identify


def _same_language(trained: str | None, asked: str | None) -> bool:
    return not trained or not asked or (identify(trained) or trained) == (identify(asked) or asked)


class PairDomains:
    """A domain that was trained on other languages would pull the translation towards them, so it is refused."""

    def __init__(self, choice: DomainChoice, pair: LanguagePair) -> None:
        self.choice, self.pair = choice, pair
        trained = getattr(choice.model.config, "domain_languages", None) or {}
        asked = pair.src_lang, pair.tgt_lang
        self._foreign = {
            choice.index(name): languages
            for name, languages in trained.items()
            if not all(map(_same_language, languages, asked, strict=True))
        }

    def index(self, name: Any) -> int:
        index = self.choice.index(name)
        if index in self._foreign:
            source, target = self._foreign[index]
            raise ValueError(f"The domain {name!r} was trained for {source} to {target} only.")
        return index

    def check(self, name: Any) -> None:
        if not self.choice.is_auto(name):
            self.index(name)

    def resolve(self, name: Any, sentences: Sequence[str]) -> str | None:
        """The model's own spelling of the name or, for "auto", the domain of the text with these sentences."""
        if not self.choice.is_auto(name):
            return self.choice.name(self.index(name))
        tokens = [token for pieces in self.pair.pieces(sentences) for token in pieces]
        return self.choice.name(self.choice.route(tokens, excluded=[*self._foreign]))
