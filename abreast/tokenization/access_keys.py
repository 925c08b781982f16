"""The mark before a label's keyboard key, as in `&Open`, `E&xit` and `_Save`."""

import regex

from abreast.tokenization.rewriting import Edit
from abreast.tokenization.vocabulary import Vocabulary

_LONGEST_LABEL = 80
_MARKED_WORD = regex.compile(r"(?<![^\s(/-])(?<head>\p{L}*+)(?<mark>[&_])(?<tail>\p{L}++)(?![\w&;=(]|\.\w)")
_SENTENCE_END = regex.compile(r"(?r)(?<!\.)[.!?]")
_PLAIN_WORD = regex.compile(r"(?<!\S)\p{L}[\p{L}'’-]*+(?=[.,:…]*+(?!\S))")
_LABEL_END = regex.compile(r"(?r)[.:：…]*+")


def find_access_key(label: str, vocabulary: Vocabulary) -> int | None:
    """Where the mark is. `AT&T`, `rock&roll` and `file_name` have none, nor has a whole sentence."""
    if len(label) > _LONGEST_LABEL or ("&" not in label and "_" not in label) or _SENTENCE_END.match(label):
        return None
    found = [*_MARKED_WORD.finditer(label)]
    if len(found) != 1 or not label.lstrip("&_")[0].isupper():
        return None
    head, mark, tail = found[0].groups()
    word = head + tail
    is_cased = word.istitle() or (word.islower() and mark == "&")  # _private is a name in code
    most_tokens = 1 if head else 1 + len(word) // 3
    return found[0].start("mark") if is_cased and vocabulary.count_word(word.lower()) <= most_tokens else None


def place_access_key(mark: str, key: str, label: str) -> Edit:
    """Marks the same letter, so that a menu's keys stay distinct, or else the first. An initial comes first."""
    words = [*_PLAIN_WORD.finditer(label)]
    initials = [word.start() for word in words]
    places = [*initials, *(place for word in words for place in range(*word.span()))]
    for place in [*(place for place in places if label[place].lower() == key.lower()), *initials[:1]]:
        if label[place].lower() != label[place].upper():
            return place, place, mark
    end = _LABEL_END.match(label).start()  # A script without capitals is not typed letter by letter.
    return end, end, f"({mark}{key.upper()})"
