"""Text in capitals, which models misread, put into the case that they know."""

import regex

from abreast.tokenization.rewriting import Edit, overlapping
from abreast.tokenization.vocabulary import Vocabulary
from abreast.translation import Span

_WORD = regex.compile(r"(?<![\p{L}\p{M}\d])\p{L}[\p{L}\p{M}]*+(?:['’]\p{L}++)?(?!\d)")
_TWO_CAPITALS = regex.compile(r"\p{Lu}\p{Lu}")
_SHORTEST_LONE_WORD = 5  # a shorter word in capitals, among ordinary ones, is more often an acronym


def recase(sentence: str, vocabulary: Vocabulary, skip: list[Span]) -> tuple[list[Edit], bool]:
    """Edits that put words in capitals into their usual case, and whether the whole sentence is in capitals.

    Words that overlap `skip` are left alone.
    """
    if not _TWO_CAPITALS.search(sentence):
        return [], False
    words = [match for match in _WORD.finditer(sentence) if not overlapping(skip, match.span())]
    runs: list[list[regex.Match[str]]] = [[]]
    for word in words:
        if word[0].isupper():
            runs[-1].append(word)
        elif runs[-1]:
            runs.append([])
    is_whole = bool(words) and len(runs[0]) == len(words)
    edits: list[Edit] = []
    for run in runs:
        if is_whole or _is_ordinary_text([word[0] for word in run], vocabulary):
            for word in run:
                usual = _usual_case(word[0], vocabulary)
                if word is words[0]:
                    usual = usual[0].upper() + usual[1:]
                if usual != word[0]:
                    edits.append((word.start(), word.end(), usual))
    return edits, is_whole and bool(edits)


def _usual_case(word: str, vocabulary: Vocabulary) -> str:
    """The form with the fewest tokens is the one that the tokenizer saw most: door, London, NATO."""
    if regex.fullmatch(r"I(?:['’]\w+)?", word):
        return word.capitalize()
    lower, count = word.lower(), vocabulary.count_word
    if len(word) <= 4 and count(lower) > 1 and count(word) <= min(count(lower), count(word.capitalize()) - 1):
        return word
    return word.capitalize() if count(word.capitalize()) == 1 < count(lower) else lower


def _is_ordinary_text(run: list[str], vocabulary: Vocabulary) -> bool:
    """Whether a run of words in capitals is emphasis, not acronyms."""
    run = [word for word in run if len(word) > 1]
    if len(run) == 1 and len(run[0]) < _SHORTEST_LONE_WORD:
        return False
    count = vocabulary.count_word
    ordinary = [word for word in run if len(word) > 2 and count(word.lower()) <= 1 + len(word) // 8 < count(word)]
    return any(len(word) > 3 for word in ordinary) and 3 * len(ordinary) >= len(run)
