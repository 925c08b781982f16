"""Finds what must survive translation: placeholders, addresses, codes, numbers, emoji and unreadable characters."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

import regex

from abreast.tokenization.number_words import find_number_words
from abreast.tokenization.rewriting import overlapping
from abreast.tokenization.vocabulary import Vocabulary
from abreast.translation import Span


class Kind(Enum):
    NAME = auto()  # a placeholder, or a word that the model cannot read
    COUNT = auto()  # a placeholder for a number
    ADDRESS = auto()  # URL, e-mail address, path, long identifier: nothing may be joined to it
    SYMBOL = auto()  # a sign that the model cannot read, with any number that it touches
    EMOJI = auto()  # or a footnote's mark: it is no word, and follows the one before it
    TERM = auto()  # from a glossary
    CODE = auto()
    SIGN = auto()  # a sign that the model can read, but may drop
    NUMBER = auto()


# The model reads these in their own form, and its copy is checked. The others are hidden from it.
CHECKED = frozenset({Kind.CODE, Kind.SIGN, Kind.NUMBER})


class Protected(NamedTuple):
    start: int
    end: int
    kind: Kind
    text: str  # what the translation must contain

    @property
    def span(self) -> Span:
        return self.start, self.end

    def shifted(self, offset: int) -> Protected:
        return self._replace(start=self.start + offset, end=self.end + offset)


# Markup stands in a text as private-use characters: plane 15 for what acts as a word, plane 16 for pictures.
FIRST_WORD_OBJECT, FIRST_PICTURE_OBJECT = 0xF0000, 0x100000

# Every repeat is bounded, or can start only at the start of a word, so that matching takes linear time.
_PATTERNS = regex.compile(
    r"""
    (?(DEFINE)
        (?<edge>(?<![A-Za-z0-9_]))
        (?<end>(?![A-Za-z0-9_]))
        (?<in_url>[^\s<>"“”„«»`()\[\]\u3000-\u303f\uff01-\uff20\p{Co}\p{Extended_Pictographic}])
        (?<url_tail>(?:(?&in_url)|\((?&in_url){0,200}+\)|\[(?&in_url){0,200}+\])*(?<![.,;:!?'’*…]))
        (?<braces>\{(?:[^{}]{1,300}+|\{(?:[^{}]{1,300}+|\{(?:[^{}]|\{[^{}]{0,99}+\}){0,300}+\}){0,20}+\}){0,40}+\})
    )
      (?<COUNT>
          (?<![0-9])%(?:\d+\$|\(\w{1,60}\))?[-+\#0']{0,3}\d{0,3}(?:\.\d{1,2})?(?:ll?|z|h)?[diuf](?![a-z]{3})
        | (?<double>\{)?\{\ ?(?i:n|num\w{0,30}|\w{0,30}(?:count|number|total|amount))(?::[^{}]{1,12})?\ ?\}(?(double)\})
      )
    | (?<NAME>
          [$\#%@]?(?&braces) | <%.{0,300}?%> | <\?.{0,300}?\?> | <!--.{0,300}?--> | \[\[[^\[\]]{1,100}\]\]
        | (?<![0-9])%(?:\d+\$|\(\w{1,60}\))?[-+\#0]{0,3}[\d*]{0,3}(?:\.[\d*]{1,2})?(?:ll?|z|h)?[A-Za-z@](?!\w{1,60}%)
          (?:(?<=[sd@])|(?![a-z]))
        | (?<![0-9])%(?:[A-Za-z_]\w{0,60}+%?|\d{1,2}|<\w{1,60}>[a-z]?) | %%
        | \$(?:t?\([^()]{1,100}\)|[A-Za-z_]\w*+(?:\.\w++)*+\$?) | \#[A-Z_0-9]{1,60}\# | @@\w{1,60}@@ | \*\|\w{1,60}\|\*
        | </?[\w:.-]{1,60}+(?:\s++[\w:-]++=(?:"[^"]{0,2000}"|'[^']{0,2000}'|[^\s<>]{1,300})){0,30}\s?/?>
        | <[A-Za-z][\w-]{1,30}+(?:\ [\w-]{1,30}+){1,4}> | \$\d(?![.,-]?\w|\ [a-z]{1,2}illion)
        | (?&edge):[a-z][a-z0-9_]{1,40}+(?!:) | (?&edge)__\w{1,60}__ | \[[A-Z][A-Z0-9_\ ]{2,40}\]
        | &(?:[a-zA-Z]{2,10}|\#\d{1,7}|\#x[0-9a-fA-F]{1,6}); | ```.{1,1000}?``` | `[^`]{1,1000}`
        | (?&edge)[@\#][^\W\d]\w*+(?:[.-]\w++)*+ | [\U000F0000-\U000FFFFD]
        | \\[a-z]{2,20}+\*?(?&braces) | ^\[[^\[\]^]{1,100}\]:(?=\ ++<?(?:https?:|\.{0,2}/))
      )
    | (?<ADDRESS>
          (?&edge)(?:[A-Za-z][A-Za-z0-9+]{1,20}://|www\.|(?:mailto|tel|data|urn|doi):(?=[\w+]))(?&url_tail)
        | (?<![\w.+%'-])\w[\w.+%'-]{0,100}+@[\w-]++(?:\.[\w-]++)++
        | (?&edge)(?:[A-Za-z]:(?=\\|/\w)|\\(?=\\\w))
          (?:[\\/][\w.$~-]++(?:\ [A-Z(][\w()]*+){1,3}(?=\\)|[\\/][\w.$~*-]*)+(?<!\.)
        | (?<![\w/.~)\]-])(?:~|\.{1,2})?(?:/\.?[\w*-]++(?:\.[\w-]++)*+)++/?
        | (?<![\w./-])(?:[A-Za-z0-9_-]++[./])+?(?<=[A-Za-z0-9_]{2}\.)(?:[a-z][a-z0-9]{1,5}(?&end))
          (?:[./][A-Za-z0-9_-]++)*+(?:(?::\d{2,5})?(?:[/?](?=\w)(?&url_tail))?)(?:\(\))?
        | (?&edge)[A-Za-z0-9+/=_-]{60,}+ | (?&edge)(?=[a-f-]{0,20}\d)(?=[\d-]{0,20}[a-f])[0-9a-f-]{16,}+(?&end)
      )
    | (?<SYMBOL>
          (?:\\[nrt])++ | \\u[0-9a-fA-F]{4} | \x1b\[[0-9;]{0,30}[A-Za-z]
        | (?<![^\s(])[-−](?=\d)\d++(?:[.,]\d++)*+(?![-\d])
      )
    | (?<EMOJI>
          (?:(?=[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}\ue000-\uf8ff\U00100000-\U0010FFFD])
             (?![©®™](?!\ufe0f))\X | [0-9\#*]\ufe0f?\u20e3)++
        | (?<!\S)(?:[:;]-?[()DP]|<3|:[a-z0-9_+-]{2,40}:)(?![^\s.,!?])
        | (?<=\p{L}{2}\p{Ll}|[\p{L}\d][.,;:!?”"]{1,2})(?:\[(?:\d{1,3}|\^\w{1,30})\]|[¹²³⁴-⁹][¹²³⁴-⁹⁰]?)++(?![\w(\[])
      )
    | (?<CODE>
          (?<![\w-])--?[A-Za-z][A-Za-z0-9-]*+(?<=--[A-Za-z0-9-]+|-[A-Za-z])
        | (?&edge)(?:
              [A-Za-z0-9]*+(?:_++[A-Za-z0-9]++)++(?:\(\))? | [A-Za-z][A-Za-z0-9]*+\(\) | [a-z]++(?:[A-Z][a-z]++)++
            | \d++(?:[-/]\d++){2,}+ | \d++(?:\.\d++){2,}+(?<!\.\d{3}) | 0\d++-\d++ | \d{3}-\d{4}
            | (?![a-z]{7,}+\d\b)(?:[A-Z]++-){0,5}(?:[A-Z]++-?|[A-Za-z]++|\d++-?[A-Z]++-?|\d++[a-z]++)\d[A-Za-z0-9]*+
              (?:[-./][A-Z0-9]++(?![a-z]))*+
            | \d++-[A-Z]++ | \d++[A-Z]++(?<![AP]M|ST|ND|RD|TH)
          )(?&end)
      )
    | (?<NUMBER>[0-9]++(?:[.,:][0-9]++)*+)
    | (?<SIGN>[=>+*|\#@_©®]++|&&)
    """,
    regex.VERBOSE,
)
# Text without a hit here holds no match of _PATTERNS, and most sentences have none.
_WORTH_A_LOOK = re.compile(
    r"[^\w .,;:!?'\"()’“”„«»–—。，、-]|[0-9_¹²³⁴-⁹]|[.:;][^\s\"”]|[a-z][A-Z]|\(\)|-(?<![a-z]-)[A-Za-z]|\b[A-Za-z]{60}"
)
_PLAIN_NUMBER = re.compile(r"(?<!\S)(?:[£€(]|\$(?=\d\d))?([0-9]{1,9}(?:[.,][0-9]{1,3})?)[%)]?[.,]?(?!\S)")
_POSSIBLE_START = re.compile(r"[A-Za-z]+|[0-9]+|[^\W\dA-Za-z_]+|\S")
_GRAPHEME = regex.compile(r"\X")
_SPACED_LETTER = r"[[\p{L}\p{M}\p{Nd}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_LETTERS_BEFORE = regex.compile(rf"(?r){_SPACED_LETTER}*", regex.VERSION1)
_LETTERS_AFTER = regex.compile(rf"{_SPACED_LETTER}*", regex.VERSION1)
# What a sign belongs to: the 10 of 10⁶, the m of m², the Acme of Acme™.
_HOST_BEFORE = regex.compile(r"(?r)(?<![\p{L}\d])(?:\d+(?:[.,]\d+)*\p{Latin}{0,2}|\p{Lu}[\p{L}\d]*|\p{Latin}{1,2})")
_HOST_AFTER = regex.compile(r"\d+(?:[.,]\d+)*|\p{Latin}{1,2}(?![\p{L}\d])")


def find_protected(text: str, vocabulary: Vocabulary, terms: Iterable[Protected] = ()) -> list[Protected]:
    """The protected spans of one line, in order and disjoint. Glossary `terms` yield only to what surrounds them."""
    found = list(terms)
    if _WORTH_A_LOOK.search(text):
        found += _matches(text)
        found += (Protected(*match.span(), Kind.NAME, "") for match in vocabulary.control_tokens.finditer(text))
    if vocabulary.unusual.search(text):
        found += _unreadable(text, vocabulary, sorted(item.span for item in found if item.kind not in CHECKED))
    found = _merged(text, found) if found else found
    if numbers := [Protected(start, end, Kind.NUMBER, digits) for start, end, digits in find_number_words(text)]:
        taken = [item.span for item in found]
        found += (number for number in numbers if not overlapping(taken, number.span))
        found.sort(key=lambda item: item.start)
    return found


def _matches(text: str) -> Iterator[Protected]:
    """Tries the patterns, which are slow, only where a word or sign starts near something worth a look."""
    position = 0
    while hit := _WORTH_A_LOOK.search(text, position):
        position = max(position, text.rfind(" ", position, hit.start() + 1) + 1)
        if number := _PLAIN_NUMBER.match(text, position):
            yield Protected(*number.span(1), Kind.NUMBER, number[1])
            position = number.end()
            continue
        end = text.find(" ", hit.end() - 1)
        end = len(text) if end < 0 else max(end, hit.start() + 1)
        while start := _POSSIBLE_START.search(text, position, end):
            position = start.end()
            if match := _PATTERNS.match(text, start.start()):
                kind = next(kind for kind in Kind if kind is not Kind.TERM and match.start(kind.name) >= 0)
                yield Protected(match.start(), match.end(), kind, match[0])
                position = match.end()
        position = max(position, end)


def _unreadable(text: str, vocabulary: Vocabulary, hidden: list[Span]) -> Iterator[Protected]:
    """Whole words that hold a character outside the vocabulary, and such signs, between the `hidden` spans."""
    position = 0
    for stop, resume in [*hidden, (len(text), len(text))]:
        floor = position
        while position < stop and (hit := vocabulary.unusual.search(text, position, stop)):
            start = hit.start()
            if start > position and _GRAPHEME.match(text, start - 1, stop).end() > start:
                start -= 1  # a combining mark is judged with its letter
            position = end = _GRAPHEME.match(text, start, stop).end()
            character = text[start:end]
            if character.isspace() or character in vocabulary.plain_forms or vocabulary.knows(character):
                continue
            if character[0].isalpha() or character[0].isdecimal():
                start = _LETTERS_BEFORE.match(text, floor, start).start()
                position = floor = _LETTERS_AFTER.match(text, end, stop).end()
                yield Protected(start, position, Kind.NAME, "")
            else:
                yield Protected(start, end, Kind.SYMBOL, "")
                floor = end
        position = max(position, resume)


def _merged(text: str, found: list[Protected]) -> list[Protected]:
    """Resolves overlaps, and joins hidden neighbours: the fewer stand-ins a sentence has, the better it is read."""
    merged: list[Protected] = []
    found = [_with_host(text, item) for item in found]
    for item in sorted(found, key=lambda item: (item.start, -item.end, item.kind is not Kind.TERM)):
        last = merged[-1] if merged else None
        if last is None:
            merged.append(item)
        elif item.start >= last.end:
            if _belong_together(last, item, text[last.end : item.start]):
                merged[-1] = Protected(last.start, item.end, _joint_kind(last, item), "")
            else:
                merged.append(item)
        elif item.end > last.end or (last.kind in CHECKED and item.kind not in CHECKED | {Kind.TERM}):
            if last.kind is not Kind.TERM:
                merged[-1] = Protected(last.start, max(last.end, item.end), _joint_kind(last, item), "")
            elif item.kind not in CHECKED:
                merged.append(item._replace(start=last.end))
    return [item if item.kind is Kind.TERM else item._replace(text=text[item.start : item.end]) for item in merged]


def _with_host(text: str, item: Protected) -> Protected:
    is_object = item.end - item.start == 1 and FIRST_WORD_OBJECT <= ord(text[item.start]) < FIRST_PICTURE_OBJECT
    if not is_object and (item.kind is not Kind.SYMBOL or item.text):  # only unreadable signs have no text yet
        return item
    before = _HOST_BEFORE.match(text, max(0, item.start - 40), item.start)
    after = _HOST_AFTER.match(text, item.end, item.end + 40)
    return item._replace(start=before.start() if before else item.start, end=after.end() if after else item.end)


def _belong_together(first: Protected, second: Protected, gap: str) -> bool:
    kinds = {first.kind, second.kind}
    if kinds & CHECKED or Kind.TERM in kinds:
        return False
    if Kind.EMOJI in kinds:
        return len(kinds) == 1 and gap in ("", " ")
    both_foreign = not first.text and not second.text and kinds == {Kind.NAME}
    return gap == "" or (both_foreign and gap in (" ", "-", ", "))


def _joint_kind(first: Protected, second: Protected) -> Kind:
    if first.kind is second.kind and first.kind not in CHECKED:
        return first.kind
    kinds = {first.kind, second.kind}
    if Kind.ADDRESS in kinds:
        return Kind.ADDRESS
    return Kind.SYMBOL if kinds <= {Kind.SYMBOL, Kind.NUMBER, Kind.SIGN} else Kind.NAME
