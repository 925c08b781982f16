"""Catches the errors that segments cause: a runaway, a lost phrase, or words written on both sides of a seam."""

from collections.abc import Sequence
from dataclasses import replace

from .decoding import Segment

REPAIRED, REDONE, KEPT = "repaired", "redone", "kept"

# A segment is doubtful when it misses its expected length by this many times the square root of that length.
# A redo costs a whole second translation, so only a gross miss is worth one.
_TOO_SHORT, _TOO_LONG = 2.0, 3.0
_SLACK = 1.0


def _is_short(count: int, expected: float) -> bool:
    return count < expected - _TOO_SHORT * expected**0.5 - _SLACK


def _is_long(count: int, expected: float) -> bool:
    return count > expected + _TOO_LONG * expected**0.5 + _SLACK


def _wrongly_deleted(segments: Sequence[Segment]) -> list[bool]:
    """With anchors, only a segment that starts as the one before it does has its span covered by that one."""
    starts = [segment.tokens[:1] for segment in segments]
    return [one.deleted and (lane == 0 or starts[lane] != starts[lane - 1]) for lane, one in enumerate(segments)]


def is_doubtful(segments: Sequence[Segment], expected: Sequence[float] | None) -> bool:
    """Whether the sentence should be redone left to right. `expected` has the length that each span should give."""
    if any(segment.capped for segment in segments) or all(part.deleted or not part.tokens for part in segments):
        return True
    if expected is None:
        return False
    if any(_wrongly_deleted(segments)) or not all(segment.tokens for segment in segments):
        return True
    written: list[int] = []
    wanted: list[float] = []
    for segment, length in zip(segments, expected, strict=True):
        if segment.deleted:
            wanted[-1] += length
        else:
            written.append(len(segment.tokens))
            wanted.append(length)
    return any(_is_short(*lengths) or _is_long(*lengths) for lengths in zip(written, wanted, strict=True))


def second_thoughts(
    segments: Sequence[Segment], expected: Sequence[float] | None, redone: Sequence[int]
) -> list[Segment] | None:
    """The rejected segments after all, if the redo lost more than they did. Small models stop early on long input."""
    if expected is None or not _is_short(len(redone), sum(expected)) or any(one.capped for one in segments):
        return None
    wrong = _wrongly_deleted(segments)
    restored = [replace(one, deleted=False) if undo else one for one, undo in zip(segments, wrong, strict=True)]
    return restored if sum(len(one.tokens) for one in restored if not one.deleted) > len(redone) else None


def _overlap(left: Sequence[int], right: Sequence[int]) -> int:
    """The length of the longest run that ends `left` and begins `right`."""
    sizes = range(min(len(left), len(right)), 0, -1)
    return next((size for size in sizes if left[-size] == right[0] and left[-size:] == right[:size]), 0)


def _repeats_itself(source: Sequence[int]) -> bool:
    """Whether some run of tokens comes twice in a row, as in "very, very", so that the translation may do so too."""
    last_seen: dict[int, int] = {}
    for place, token in enumerate(source):
        before = last_seen.get(token)
        if before is not None and (
            place - before <= 2 or source[before : place - 1] == source[place:][: place - 1 - before]
        ):
            return True
        last_seen[token] = place
    return False


def join(segments: Sequence[Segment], source: Sequence[int], repair: bool) -> tuple[list[int], bool]:
    """The sentence, and whether `repair` removed a doubled phrase from it."""
    tokens: list[int] = []
    repaired = False
    for segment in segments:
        if segment.deleted:
            continue
        doubled = _overlap(tokens, segment.tokens) if repair else 0
        # One doubled token is often grammar, as in the German "die die".
        if doubled > 1 and not _repeats_itself(source):
            del tokens[-doubled:]
            repaired = True
        tokens += segment.tokens
    return tokens, repaired
