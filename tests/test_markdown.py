"""Markdown, in plain text and as a document, over fake models, so that every expected text is exact."""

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
        ("[b]", "[/b]"),
        ("[url=https://a.org/b?c=d][i]", "[/i][/url]"),
        ('[button id="a b" width="3"]', "[/button]"),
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
        "Press [b] and <i>, or [a] and </>",
        "A stray\n```\nfence",
        "---\nNote: this is prose\n---",
    ],
)
def test_what_only_looks_like_markdown_is_text(text):
    assert not has_marks(text)


def test_tags_that_nothing_closes_do_not_count_as_nesting():
    assert translate("<b>Go</b>\n" + "Ask <name> [now]\n" * 1_100).text.endswith("Asko <name> [nowo]\n")


@pytest.mark.parametrize(
    "code",
    [
        "```python\nprint('go on')\n\nx = *a* + <b>c</b>\n```",
        "  ````\r\n  go on\r\n  ```\r\n  and on\r\n  ````\r",
        "> ```sh\n> go on\n> ```",
        "[the label]: https://a.org/b",
        "[code]go on\nand on[/code]",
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


FIRST, SECOND = "The old ferry left the harbour late in the", "evening and came back"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n"])
@pytest.mark.parametrize("marker, indent", [("", ""), ("- ", "  "), ("> ", "> "), ("> 1. ", ">    "), ("> ", "")])
def test_a_wrapped_sentence_is_read_whole(marker, indent, line_end):
    model = faithful()
    source = f"{marker}{FIRST}{line_end}{indent}{SECOND}.{line_end}{indent}Go.{line_end}"
    result = translate(source, model, format="markdown", align=True)
    assert model.seen == [f"{FIRST} {SECOND}.", "Go."]
    assert result.text.startswith(f"{marker}Theo oldo") and result.text.endswith(
        f"backo.{line_end}{indent}Goo.{line_end}"
    )
    words = [(source[slice(*link.source)], result.text[slice(*link.target)]) for link in result.links]
    assert ("evening", "eveningo") in words and all(target in (word, f"{word}o") for word, target in words)


def test_a_link_may_run_over_a_line_end():
    result = translate(f"{FIRST} [long\nevening](a.md) today.", reversing(), format="markdown")
    assert result.text.startswith("todayo [eveningo longo](a.md) theo")


@pytest.mark.parametrize(
    "source",
    [
        *(f"{FIRST}{mark}\n{SECOND}" for mark in ("  ", "\\", "<br>")),
        f"# {FIRST}\n{SECOND}",
        f"{FIRST}\n- {SECOND}",
        f"| Boat | {FIRST}\n|---|---|\nferry | {FIRST}\nyacht | {SECOND}",
        "Anna Berg\nHarbour Road\nOld Town",
        f"[![{FIRST}](a.svg)](b)\n[![{SECOND}](c.svg)](d)",
        f":::tip {FIRST}\n{FIRST}\n:::",
    ],
)
def test_a_line_end_that_means_something_stays(source):
    assert translate(source, format="markdown").text.count("\n") == source.count("\n")


@pytest.mark.parametrize(
    "code",
    [
        "    run it\n    and stop",
        "~~~sh\nrun it\n\n```\n~~~",
        "> ~~~\n> run it\n> ~~~",
        "$$\nthe sum\n$$",
        "<!-- a note\n\nto self -->",
        "<script>\nrun it\n</script>",
        '[the label]: guide.md "The title"',
        "> [!WARNING]",
        "!!! warning",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_documents_code_is_left_as_it_is(code, line_end):
    source = f"---\nlayout: post\n---\nGo\n\n{code}\n\nGo".replace("\n", line_end)
    assert translate(source, format="markdown").text == source.replace("Go", "Goo")


@pytest.mark.parametrize("source", ["- Go\n\n    Go", "1. Go\n    - Go", '!!! note "Go"\n\n    Go\n\n    Go'])
def test_indented_prose_is_no_code(source):
    assert translate(source, format="markdown").text == source.replace("Go", "Goo")


def test_a_link_by_its_text_keeps_its_address():
    source = "See [Guide], [guide][], [the map][guide], `[guide]` and [more].\n\n[guide]: a.md"
    expected = "Seeo [Guideo][Guide], [guideo][guide], [theo mapo][guide], `[guide]` ando [moreo].\n\n[guide]: a.md"
    assert translate(source, format="markdown").text == expected


pieces = [*"\n\n\r>-|*\t\0 ", "    ", "```", "~~~", "[a]: b", "[a]", "$$", "<!--", "!!! go", "---", FIRST, SECOND]


@seeded
@given(st.lists(st.sampled_from(pieces), max_size=30).map("".join))
def test_any_document_is_divided_without_loss(source):
    assert "".join(source[token.start : token.end] for token in parse_markup(source, "markdown")) == source
    copying = Fake(lambda words: list(enumerate(words)))
    result = translate(source, copying, format="markdown", align=True)
    assert re.findall("[b-z]", result.text) == re.findall("[b-z]", source)
    assert all(link.source[1] <= len(source) for link in result.links)
