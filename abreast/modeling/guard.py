"""Catches the errors that segments cause: a runaway, a lost phrase, or words written on both sides of a seam."""

from collections.abc import Sequence

from .decoding import Segment

REPAIRED, REDONE = "repaired", "redone"

# A segment is doubtful when it misses its expected length by this many times the square root of that length.
_TOO_SHORT, _TOO_LONG = 1.5, 2.0
_SLACK = 1.0


def is_doubtful(segments: Sequence[Segment], expected: Sequence[float] | None) -> bool:
    """Whether the sentence should be redone left to right. `expected` has the length that each span should give."""
    if any(segment.capped for segment in segments) or all(part.deleted or not part.tokens for part in segments):
        return True
    if expected is None:
        return False
    written: list[int] = []
    wanted: list[float] = []
    for segment, length in zip(segments, expected, strict=True):
        if segment.deleted and wanted:
            wanted[-1] += length  # The segment that it copied covers both spans.
        else:
            written.append(0 if segment.deleted else len(segment.tokens))
            wanted.append(length)
    return any(
        not -_TOO_SHORT * length**0.5 - _SLACK < count - length < _TOO_LONG * length**0.5 + _SLACK
        for count, length in zip(written, wanted, strict=True)
    )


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
