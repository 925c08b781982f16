"""The markup that people write in plain text: pairs of tags, and Markdown's emphasis, links and blocks of code.

A Markdown parser would not do for these: it gives no offsets inside a line, and most plain text is not Markdown.
"""

import re
from collections.abc import Iterator

import regex

from abreast.translation import Span

_WORTH_A_LOOK = re.compile(r"[<\[]/|\*\S|~~|```|\][(\[]|(?<!\w)_|\A---")
FRONT_MATTER = re.compile(r"---[ \t]*[\r\n]++[a-z][\w-]*:(?:[^\r\n]*+[\r\n]++){1,200}?---[ \t]*+(?![^\r\n])")
_FENCE = re.compile(r"(?<![^\r\n])[ \t>]*+(`{3,}+)([^`\r\n]*+)(?!`)")
# Every repeat is bounded, so that matching takes linear time.
_TAG = regex.compile(
    r"""
      <(?<slash>/)?(?<name>[\w:.-]{1,60}+)(?(slash)|(?:\ [\w:-]{1,60}+=[^<>\n]{0,2000})?(?<!/))>
    | \[(?<slash>/)?(?<name>[A-Za-z][\w-]{0,60}+)(?(slash)|(?:(?:\ [\w-]{1,60}+)?=[^\[\]\n]{0,2000}+)?)\]
    """,
    regex.VERBOSE,
)
_INLINE = regex.compile(
    r"""
    (?(DEFINE)
        (?<whole>`[^`\n]{1,1000}+` | <[^<>\n]{1,2200}+> | \\[*_\[\]])
        (?<address>\((?:[^()<>\n]{1,2000}+|\([^()<>\n]{0,200}+\)){1,20}+\) | \[[\w\ .-]{1,100}+\])
        (?<run>(?<!\*)\*{1,3}+(?!\*) | (?<!~)~~(?!~) | (?<!_)_(?!_))
        (?<start>(?<![^\s(\["'“‘„«>|*_~—–]))
    )
      (?&whole) | (?<line_end>[\r\n])
    | (?&start)(?<link>!?\[) (?=[\W\d]{0,40}\p{L})
      (?:(?&whole)|[^\[\]\n]++|\[[^\[\]\n]{0,300}+\]){1,50}+ (?<target>\](?&address))
    | (?&start)(?!_\w++(?<=_))(?<opening>(?&run))(?=[*_~]{0,3}[\w\[("'“‘„«`])  # _one_word_ is a name
    | (?<=\S)(?<closing>(?&run))(?![^\W_])
    """,
    regex.VERBOSE,
)


def has_marks(text: str) -> bool:
    if not _WORTH_A_LOOK.search(text):
        return False
    whole = text, 0, len(text)
    return any(find_tags(*whole)) or any(find_code_blocks(text)) or any(find_markdown_pairs(*whole))


def find_tags(text: str, start: int, end: int) -> Iterator[regex.Match[str]]:
    """Tags such as `<b>` and `[b]`, if one of their name is closed. Any other is a placeholder or plain text."""
    tags = [*_TAG.finditer(text, start, end)]
    closed = {(tag[0][0], tag["name"]) for tag in tags if tag["slash"]}
    return (tag for tag in tags if (tag[0][0], tag["name"]) in closed)


def find_code_blocks(text: str) -> Iterator[Span]:
    """Front matter and fenced code. A fence that nothing closes is text, so that a stray one hides nothing."""
    front = FRONT_MATTER.match(text)
    if front:
        yield front.span()
    opening = None
    for fence in _FENCE.finditer(text, front.end() if front else 0):
        if opening is None:
            opening = fence
        elif len(fence[1]) >= len(opening[1]) and not fence[2].strip():
            yield opening.start(), fence.end()
            opening = None


def find_markdown_pairs(text: str, start: int, end: int) -> Iterator[tuple[Span, Span]]:
    """The opening and closing mark of each emphasis and link. A link's address is part of its closing mark."""
    opened: dict[str, Span] = {}
    for match in _INLINE.finditer(text, start, end):
        if match["link"]:
            yield match.span("link"), match.span("target")
            yield from find_markdown_pairs(text, match.end("link"), match.start("target"))
        elif match["line_end"]:
            opened.clear()
        elif match["opening"]:
            opened[match[0]] = match.span()
        elif opening := opened.get(match["closing"]):
            yield opening, match.span()
            opened = {mark: span for mark, span in opened.items() if span < opening}
