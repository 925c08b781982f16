"""BLEU and chrF, and the two faults that segments are prone to: repeating words and leaving them out."""

from collections import Counter
from collections.abc import Sequence

from sacrebleu.metrics import BLEU, CHRF

from ..tokenization.languages import identify
from ..tokenization.words import Words

_REPETITION_WINDOW = 9
# By script. sacreBLEU's Japanese and Korean tokenizers need dictionaries that we do not depend on.
_TOKENIZERS = {"Hans": "zh", "Hant": "zh", **dict.fromkeys(["Jpan", "Thai", "Laoo", "Khmr", "Mymr", "Tibt"], "char")}


def _words(text: str) -> list[str]:
    return [word.casefold() for word in Words.of(text).strings if any(map(str.isalnum, word))]


def repetition_rate(translations: Sequence[str]) -> float:
    """The percentage of words that also occur among the nine before them. Good text has a few."""
    texts = [_words(text) for text in translations]
    repeats = sum(word in words[max(i - _REPETITION_WINDOW, 0) : i] for words in texts for i, word in enumerate(words))
    return 100 * repeats / max(sum(map(len, texts)), 1)


def omission_rate(translations: Sequence[str], references: Sequence[str]) -> float:
    """The percentage of the references' words that their translations lack. Other wording counts too."""
    pairs = [
        (Counter(_words(ours)), Counter(_words(theirs))) for ours, theirs in zip(translations, references, strict=True)
    ]
    missing = sum((wanted - found).total() for found, wanted in pairs)
    return 100 * missing / max(sum(wanted.total() for _, wanted in pairs), 1)


def score_translations(
    translations: Sequence[str], references: Sequence[str], language: str | None = None
) -> dict[str, float]:
    """`bleu`, `chrf`, `repetition` and `omission`. The last two mean most beside the same model's at K=1."""
    if len(translations) != len(references) or not references:
        raise ValueError(f"Cannot score {len(translations)} translations against {len(references)} references.")
    _, script = (identify(language) if language else None) or ("", "")
    bleu = BLEU(tokenize=_TOKENIZERS.get(script, "13a"), force=True)
    return {
        "bleu": bleu.corpus_score(translations, [references]).score,
        "chrf": CHRF().corpus_score(translations, [references]).score,
        "repetition": repetition_rate(translations),
        "omission": omission_rate(translations, references),
    }
