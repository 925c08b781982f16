"""What can be wrong with a search's result, and how to tell without a reference."""

from collections.abc import Callable, Sequence
from enum import IntEnum

import regex

from ..modeling.decoding import Hypothesis
from ..modeling.search_settings import SearchSettings
from .loops import cut_loops

# In nats a token. An invention is unsure, yet fluent: below this range, a model has no language to invent in.
_SUSPECT_SCORES = -2.5, -0.75
_LEAST_RELIANCE = 2.0
# Beams find smoother inventions. Many sound results score alike, so the bar there is lower.
_SMOOTHEST_WITH_BEAMS, _LEAST_SMOOTH_RELIANCE = -0.5, 1.0
_PLAIN_WORD = regex.compile(r"\b\p{Ll}{2,}\b")  # Names are rightly copied.
_FEWEST_COPIED = 3
_LAST_ORDINAL = regex.compile(r"(?r)\b(\d++)\.(?: ?\.)?")


class Fault(IntEnum):
    """From the mildest to the worst."""

    NONE = 0
    STOPPED = 1
    COPIED = 2
    INVENTED = 3
    LOOPED = 4
    ENDLESS = 5


def find_fault(
    best: Hypothesis, source: Sequence[int], settings: SearchSettings, blind_score: Callable[[], float] | None
) -> Fault:
    """`blind_score` is the score of `best` with no source. It costs a pass, so few results get it."""
    if best.capped and settings.max_tokens is None:
        return Fault.ENDLESS
    if cut_loops(best.tokens, source):
        return Fault.LOOPED
    score = best.score * (len(best.tokens) + len(settings.start)) ** (settings.length_penalty - 1)
    lowest, highest = _SUSPECT_SCORES
    least = _LEAST_RELIANCE if score < highest else _LEAST_SMOOTH_RELIANCE
    is_suspect = not best.capped and lowest < score < (_SMOOTHEST_WITH_BEAMS if settings.num_beams > 1 else highest)
    if is_suspect and blind_score and score - blind_score() < least:
        return Fault.INVENTED
    return Fault.NONE


def copied_share(sentence: str, translation: str) -> float:
    """Of the sentence's words in lower case, or 0 if they are too few to tell."""
    words = set(_PLAIN_WORD.findall(sentence))
    if len(words) < _FEWEST_COPIED:
        return 0
    return len(words.intersection(_PLAIN_WORD.findall(translation.lower()))) / len(words)


def stops_at_ordinal(sentence: str, translation: str) -> bool:
    """A model may take the dot of its own ordinal, as in the German "am 4.", for the sentence's end.

    The source must go on after that ordinal. Otherwise a model that is made to write more invents a month.
    """
    last = _LAST_ORDINAL.match(translation)
    return bool(last and regex.search(rf"\b{last[1]}(?:st|nd|rd|th)\W+\w", sentence))
