"""Telling a decoder's loop from text that really repeats."""

import re
from collections import Counter
from collections.abc import Sequence

_MIN_REPEATS = 4
_RUN = re.compile(rf"(.{{1,48}}?)\1{{{_MIN_REPEATS - 1},}}", re.DOTALL)
_PAIR_RUN = re.compile(r"(.{1,48}?)\1+", re.DOTALL)


def _as_text(tokens: Sequence[int]) -> str:
    return "".join(map(chr, tokens))


def _repeats(run: re.Match[str]) -> int:
    return len(run[0]) // len(run[1])


def most_repeats(tokens: Sequence[int]) -> int:
    """How often the most repeated phrase stands right after itself, counting its first time."""
    return max(map(_repeats, _PAIR_RUN.finditer(_as_text(tokens))), default=1)


def cut_loops(target: Sequence[int], source: Sequence[int]) -> list[int] | None:
    """The target with its loops cut back to what the source repeats, or None if it has none."""
    if len(target) - len(set(target)) < _MIN_REPEATS - 1 or max(Counter(target).values()) < _MIN_REPEATS:
        return None
    text = _as_text(target)
    if not _RUN.search(text):
        return None
    allowed = most_repeats(source)

    def cut(run: re.Match[str]) -> str:
        # One token several times is often a number or a rule of dashes, split otherwise than in the source.
        limit = 2 * allowed + (6 if len(run[1]) == 1 else 1)
        return run[1] * allowed if _repeats(run) > limit else run[0]

    shorter = _RUN.sub(cut, text)
    return None if shorter == text else [*map(ord, shorter)]
