"""Markdown in plain text, over fake models, so that every expected text is exact."""

import re
from collections import Counter

import pytest
from fake_translators import Fake, careless, faithful, reversing, seeded, translate
from hypothesis import given
from hypothesis import strategies as st

from abreast.tokenization.marks import has_marks
from abreast.tokenization.markup import parse_markup


@pytest.mark.parametrize(
    "opening, closing",
    [
        *((mark, mark) for mark in ("*", "**", "***", "_", "~~")),
        ("[", "](docs/a_b.md)"),
        ("![", '](https://a.org/b_(c) "The title")'),
        ("[", "][the label]"),
        ("**[", "](#top)**"),
        ("[![", "](a.svg)](b.html)"),
    ],
)
def test_marks_follow_their_words(opening, closing):
    model = reversing()
    result = translate(f"Switch {opening}the lamp{closing} off now.", model)
    assert (result.text, result.warnings) == (f"nowo offo {opening}lampo theo{closing} Switcho.", [])
    assert model.seen == ["Switch the lamp off now."]


@pytest.mark.parametrize(
    "text",
    [
        "Use *.txt and *.md, or 2*3*4 and a * b * c",
        "Call __init__ or _private_ and my_var_name",
        "Read a[i][j], f[0](x) and [1][2]",
        "A 5* hotel with 4* f**d",
        r"Write \*this\* or `*that*` or `[a](b)`",
        "* An item\n* and *another\nline* too",
        "A stray\n```\nfence",
        "---\nNote: this is prose\n---",
    ],
)
def test_what_only_looks_like_markdown_is_text(text):
    assert not has_marks(text)


@pytest.mark.parametrize(
    "code",
    [
        "```python\nprint('go on')\n\nx = *a* + <b>c</b>\n```",
        "  ````\r\n  go on\r\n  ```\r\n  and on\r\n  ````\r",
        "> ```sh\n> go on\n> ```",
        "[the label]: https://a.org/b",
    ],
)
def test_code_is_left_as_it_is(code):
    assert translate(f"Go\n{code}\nStop\n{code}").text == f"Goo\n{code}\nStopo\n{code}"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n"])
def test_front_matter_and_code_are_found_with_any_line_end(line_end):
    source = line_end.join(["---", "layout: post", "---", "Go", "---", "```", "run it", "```", ""])
    assert translate(source).text == source.replace("Go", "Goo")


def test_links_refer_to_the_text_with_its_marks():
    source = "Red **owls** [hunt](a.md)"
    result = translate(source, reversing(), align=True)
    pairs = [(source[slice(*link.source)], result.text[slice(*link.target)]) for link in result.links]
    assert sorted(pairs) == [("Red", "Redo"), ("hunt", "hunto"), ("owls", "owlso")]


def test_marks_that_nothing_closes_are_no_nesting():
    assert translate("Go *on [a\n" * 1500 + "*now*").text.endswith("\n*nowo*")


words = st.lists(st.sampled_from(["red", "Owls hunt", "{n}", "`a*b`", "3.5", "東京 now"]), min_size=1, max_size=3)
marked = st.builds(
    lambda form, inner: form.format(" ".join(["go", *inner])),
    st.sampled_from(["{}", "{}.", "**{}**", "~~{}~~", "[{}](a/b.md)", "**[{}](a/b.md)**", "{}\n```\nx *y*\n```\n"]),
    words,
)


@seeded
@given(st.lists(marked, max_size=6).map(" ".join), st.sampled_from([careless, reversing, faithful]))
def test_every_mark_survives(source, model):
    def marks(text):
        return Counter(re.findall(r"```\nx \*y\*\n```|`a\*b`|\*|~~|\[|\]\(a/b\.md\)|{n}", text))

    assert marks(translate(source, model(), align=True).text) == marks(source)


@seeded
@given(st.lists(st.sampled_from([*"*_~`[]()<> \n", "**", "go", "](a)", "```\n", "<b>", "</b>", "<b x="]), max_size=40))
def test_any_jumble_of_marks_is_divided_without_loss(parts):
    source = "".join(parts)
    assert "".join(source[token.start : token.end] for token in parse_markup(source, "text")) == source
    copying = Fake(lambda words: list(enumerate(words)))
    assert Counter("".join(translate(source, copying).text.split())) == Counter("".join(source.split()))
