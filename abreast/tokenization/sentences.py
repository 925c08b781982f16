"""Cuts a text into the stretches that a model should read. Whatever lies between them is layout."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import regex
import sentencex

from abreast.tokenization.protected import CHECKED, Kind, Protected
from abreast.tokenization.rewriting import Rewrite, overlapping
from abreast.translation import Span

Splitter = Callable[[str], Iterable[str]]

MAX_UNBROKEN_CHARACTERS = 100_000

_BREAK = r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]"
_LINE_BREAK = re.compile(rf"{_BREAK}+|\t+")
_TABLE_BAR = re.compile(r"\|")
_CELL_BREAK = regex.compile(r"   ++|(?<= )\|(?= [\p{Lu}\d])")
_PARAGRAPH_BREAK = re.compile("\u2029")
_LIST_MARKERS = regex.compile(
    r"""(?:\s*+(?:
          [•◦‣⁃▪▫●○■□►▶➤→·✓✔☐☑]
        | (?:[-–—*+>\#=/]++ | \[[\ xX]\] | \d{1,3}(?:\.\d{1,3})*[.)] | \d{1,2}(?:\.\d{1,2}){2,}
             | [(\[](?:\d{1,3}|[a-zA-Z]|[ivx]{1,5})[)\]] | (?:[a-z]|[ivx]{1,5}|[IVX]{2,5})[.)] | [A-Z]\))(?=\s)
    )){1,20}""",
    regex.VERBOSE,
)
_GERMAN_DATE = re.compile(r"\s*\d\d?\. (?:Jan|Feb|März|April|Mai\b|Ju[nl]i|August|Sep|Okt|Nov|Dez)")
_MAY_END_SENTENCE = regex.compile(r"\p{Sentence_Terminal}[^\w\p{Sentence_Terminal}]*+\w|…")
_INNER_END = regex.compile(r"(?<=[\p{L}\d])[.!?]+[\"”’')]? +(?=[\"“‘'(]?\p{Lu})")
_QUOTES = regex.compile(r"[\"“”„«»‘()\[\]]|(?<!\w)['’]|['’](?!\w)")
# The stop in "para. 3". Taken for a sentence's end, it has a model invent a number, or leave out what follows.
ABBREVIATION_STOP = regex.compile(
    r"\.(?= [$€£]?\d)(?<=\b(?:Tab|(?i:(?:sub)?paras?|par|tbl|appr(?:ox)?|abt|avg|max|min|est|tel|sect|apt|ste|rm"
    r"|ch(?:ap)?|vol|figs|eqs?|refs|sched))\.)"
)
_AFTER_OUTCRY = regex.compile(r"[!?]{2} +(?=I\b)")  # the library takes this I for an initial
_AFTER_STOP = regex.compile(r"(?<=\w\w[.!?] +)\p{Ll}")
# In chat, an emoji often stands for a full stop: "Great job 🎉 See you".
_NEW_START = re.compile(
    r" (?:We|You|He|She|It|They|Th(?:e|is|at|ere|anks?)|My|Our|See|Let|Have|Hope|Please|Can|Do|Don|How|What|Why)\b"
)
_WINDOW = 5_000  # the splitter's time grows with the square of its input

# Where to cut a long sentence, best first, with the share of its length that each must leave on either side.
_CUTS = [
    (regex.compile(r"[.!?…][\"”’')]*\s++(?!\p{Ll})|[。！？]"), 0.1),
    (regex.compile(r"[;:]\s+|\s[-–—]+\s+|[；：]"), 0.2),
    (regex.compile(r",\s+(?=(?:and|but|or|which|while|because|so|und|aber|oder|et|mais|y|pero)\s)"), 0.2),
    (regex.compile(r",\s+|[，、]"), 0.2),
    (regex.compile(r"\s+(?=(?:and|but|or|which|while|because|that|when|und|aber|oder|et|mais|y|pero)\s)"), 0.25),
    (regex.compile(r"\s+"), 0.1),
    (regex.compile(r"\X"), 0.0),
]


def check_unbroken_length(text: str) -> None:
    if len(text) > MAX_UNBROKEN_CHARACTERS and re.search(rf"(?<!\S)\S{{{MAX_UNBROKEN_CHARACTERS + 1}}}", text):
        raise ValueError(
            f"the text runs for more than the limit of {MAX_UNBROKEN_CHARACTERS:,} characters without a space"
        )


def find_lines(text: str, *, flowing: bool = False) -> Iterator[Span]:
    """Lines, cut at tabs, without indents and list markers. In `flowing` text, as in HTML, only U+2029 ends a line."""
    start = 0
    breaks = (_PARAGRAPH_BREAK if flowing else _LINE_BREAK).finditer(text)
    for end, resume in [*(match.span() for match in breaks), (len(text), len(text))]:
        marker = _LIST_MARKERS.match(text, start, end)
        if marker and not _GERMAN_DATE.match(text, start, end):
            start = marker.end()
        start, end = strip(text, (start, end))
        if start < end:
            yield start, end
        start = resume


def find_cells(line: str, protected: list[Protected], *, flowing: bool = False) -> list[Span]:
    """The parts of a line that wide gaps or bars divide, as in a table or a page's title."""
    if "|" not in line and (flowing or "   " not in line):
        return [(0, len(line))]
    hidden = [item.span for item in protected if item.kind not in CHECKED]
    breaks = (_TABLE_BAR if line[0] == "|" else _CELL_BREAK).finditer(line)
    spans = [match.span() for match in breaks if not (flowing and match[0].isspace())]
    cuts = [cut for span in spans if not overlapping(hidden, span) for cut in span]
    return [(start, end) for start, end in between(line, cuts) if line[start:end] != "|"]


def strip(text: str, span: Span) -> Span:
    """The span without the white space at its ends."""
    part = text[span[0] : span[1]]
    start = span[1] - len(part.lstrip())
    return start, start + len(part.strip())


def find_sentences(line: str, protected: list[Protected], language: str | None, split: bool | Splitter) -> list[Span]:
    """The sentences of a line, without the emoji at their ends. No protected span is cut."""
    if callable(split):
        starts = _custom_starts(line, split)
    elif split:
        starts = _sentence_starts(line, protected, language or "en")
    else:
        starts = []
    if not protected:
        return between(line, starts) if starts else [(0, len(line))]
    spans = [item.span for item in protected]
    sentences = []
    for sentence in between(line, [start for start in starts if not overlapping(spans, (start, start))]):
        items = [protected[index] for index in overlapping(spans, sentence)]
        start, end = _without_edge_emoji(line, sentence, items)
        if start < end:
            sentences.append((start, end))
    return sentences


def between(text: str, cuts: Iterable[int]) -> list[Span]:
    """The stretches between cuts, stripped, without empty ones."""
    spans = (strip(text, span) for span in pairwise([0, *sorted(set(cuts)), len(text)]))
    return [(start, end) for start, end in spans if start < end]


def _without_edge_emoji(line: str, sentence: Span, items: list[Protected]) -> Span:
    start, end = sentence
    for item in items:
        if item.kind is Kind.EMOJI and item.start == start:
            start, end = strip(line, (item.end, end))
    for item in reversed(items):
        follows_stop = line[max(start, item.start - 1) : item.start] in (
            ".",
            "!",
            "?",
        )  # as in "Done.</p>" or "Done.\n"
        if item.end == end > start and (item.kind is Kind.EMOJI or (follows_stop and item.kind is not Kind.TERM)):
            start, end = strip(line, (start, item.start))
    return start, end


def _custom_starts(line: str, split: Splitter) -> list[int]:
    starts = []
    position = 0
    for sentence in split(line):
        start = line.find(sentence.strip(), position) if isinstance(sentence, str) else -1
        if start < 0:
            raise ValueError(f"split_sentences must return parts of its text, in order, but gave {sentence!r:.60}")
        starts.append(start)
        position = start + len(sentence.strip())
    return starts


def _sentence_starts(line: str, protected: list[Protected], language: str) -> list[int]:
    starts = [item.end for item in protected if item.kind is Kind.EMOJI and _NEW_START.match(line, item.end)]
    if not _MAY_END_SENTENCE.search(line):
        return starts
    hidden = [item for item in protected if item.kind not in CHECKED]
    text = Rewrite(line, ((item.start, item.end, _disguised(item)) for item in hidden)).text
    text = ABBREVIATION_STOP.sub("x", re.sub(r"\s", " ", text))
    if text[0].islower():  # someone who starts in lower case starts the next sentence so too
        text = _AFTER_STOP.sub(lambda match: match[0].upper()[0], text)
    starts += (match.end() for match in _AFTER_OUTCRY.finditer(text))
    outer = list(_library_starts(text, language))
    for start, end in pairwise([0, *outer, len(text)]):
        starts += _starts_inside_quotes(text, (start, end), language)
    return starts + outer


def _disguised(item: Protected) -> str:
    """What the splitter reads in place of a hidden span: as many characters, which end no sentence."""
    length = item.end - item.start
    if item.kind is Kind.EMOJI:
        return " " * length
    return "X".ljust(length, "x") if length > 1 else "字"  # a lone X would be read as an initial


def _library_starts(text: str, language: str) -> Iterator[int]:
    offset = 0
    while True:
        found = sentencex.get_sentence_boundaries(language, text[offset : offset + _WINDOW])
        starts = [offset + sentence["start_index"] for sentence in found[1:]]
        if offset + _WINDOW >= len(text):
            yield from starts
            return
        # The window's end may cut a word, so what lies near it is read again.
        starts = [start for start in starts if start < offset + _WINDOW - 100]
        yield from starts
        offset = starts[-1] if starts and starts[-1] > offset + _WINDOW // 2 else offset + _WINDOW - 200


def _starts_inside_quotes(text: str, sentence: Span, language: str) -> Iterator[int]:
    """The library keeps a quotation whole, but models drop sentences from one as from any other text."""
    start, end = sentence
    for match in _INNER_END.finditer(text, start, end):
        before = _QUOTES.sub("", text[max(start, match.start() - 60) : match.end()])
        after = _QUOTES.sub("", text[match.end() : min(end, match.end() + 60)])
        if len(before.split()) >= 2 <= len(after.split()) and len(before) in _library_starts(before + after, language):
            yield match.end()
            start = match.end()


def best_cut(text: str, keep_whole: Sequence[Span]) -> int | None:
    """The best place to cut a sentence in two, outside the spans to `keep_whole`."""
    for pattern, share in _CUTS:
        margin = max(1, int(share * len(text)))
        cuts = [match.end() for match in pattern.finditer(text) if margin <= match.end() <= len(text) - margin]
        for cut in sorted(cuts, key=lambda cut: abs(2 * cut - len(text))):
            if not overlapping(keep_whole, (cut, cut)):
                return cut
    return None


def cuts_between_repeats(text: str, keep_whole: Sequence[Span]) -> list[int]:
    """Cuts before each repeat, if a sentence mostly says the same few words: models lose count of them."""
    words = text.split()
    counts = Counter(words)
    if len(words) < 24 or 5 * len(counts) > len(words):
        return []
    most = max(counts.values())
    first = next(word for word in words if counts[word] >= most - 1)
    starts = (match.start() for match in re.finditer(rf"(?<=\s){re.escape(first)}(?!\S)", text))
    return [start for start in starts if not overlapping(keep_whole, (start, start))]
