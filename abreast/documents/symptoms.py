"""What a translation's length and punctuation show to be wrong with it."""

import regex

from abreast.tokenization.vocabulary import Vocabulary
from abreast.translation import Translation

SHORTEST_HALVED = 40
_SHORTEST_SHARE = 0.55  # a translation that is shorter than this, against its source, has lost something
_LONGEST_SHARE, _LONGEST_SLACK = 1.6, 8  # and a longer one may be invented
_FEWEST_BROKEN_TOKENS = 100  # T5 likes to stop after 114, the length of its targets in pretraining

_WIDE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_QUESTION_MARK = regex.compile(r"[?？؟;\u037e՞]")  # Greek asks with a semicolon
_FULL_STOP = regex.compile(r"(?r)[\p{Sentence_Terminal}…]\W{0,3}")


def width(text: str) -> int:
    """A length that compares across scripts."""
    return len(text) if text.isascii() else len(text) + 2 * len(_WIDE.findall(text))


def is_too_short(source: str, translation: Translation) -> bool:
    """A model that skips a clause says nothing of it. A loop or a cap has been named, and has had its retry."""
    least, written = _SHORTEST_SHARE * width(source), width(translation.text)
    if written >= least or translation.warnings or width(source) < SHORTEST_HALVED:
        return False
    return written < _SHORTEST_SHARE * width(" ".join(source.split()))


def breaks_off(source: str, translation: Translation, vocabulary: Vocabulary) -> bool:
    """Whether a long translation stops with neither a full stop nor its source's last mark."""
    text = translation.text
    if width(text) < 2 * _FEWEST_BROKEN_TOKENS or translation.warnings or _FULL_STOP.match(text):
        return False
    return (text[-1].isalnum() or text[-1] != source[-1]) and vocabulary.count(text) >= _FEWEST_BROKEN_TOKENS


def is_misread(source: str, translation: Translation) -> bool:
    """Whether the translation looks invented, by its length or by asking nothing, or is only a copy."""
    text = translation.text
    is_copy = " " in source and text.lower() == source.lower()
    lost_question = source.endswith("?") and not _QUESTION_MARK.search(text)
    return is_copy or lost_question or width(text) > _LONGEST_SHARE * width(source) + _LONGEST_SLACK
