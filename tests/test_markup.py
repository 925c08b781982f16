"""HTML and XML over fake models, so that every expected text is exact."""

import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from fake_translators import Fake, careless, faithful, mark, reversing, seeded, translate
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize("format", ["html", "xml", "text"])
def test_tags_follow_their_words(format):
    model = reversing()
    result = translate('Switch <b>the <i>red</i> lamp</b> off <a href="x">now</a>.', model, format=format)
    assert result.text == '<a href="x">nowo</a> offo <b>lampo <i>redo</i> theo</b> Switcho.'
    assert model.seen == ["Switch the red lamp off now."]


@pytest.mark.parametrize(
    "source, expected",
    [
        ("<p>The kettle has\n  boiled.</p>\n", "<p>Theo kettleo haso boiledo.</p>\n"),
        (
            "<!DOCTYPE html><title>Go</title><P CLASS=a>Go<p>Stop",
            "<!DOCTYPE html><title>Goo</title><P CLASS=a>Goo<p>Stopo",
        ),
        ("<script>if (a<b) go()</script><style>p {}</style><pre>go on</pre><textarea>go <b></textarea>", None),
        ('<div translate="no"><p>Go on</p></div><p class="a notranslate">Stop</p><!-- Go on -->', None),
        (
            "<div translate=no>Go <p translate=yes>Stop</p></div>",
            "<div translate=no>Go <p translate=yes>Stopo</p></div>",
        ),
        (
            "Run <code>go <b>on</b></code> or <span translate='no'>stop</span>",
            "Runo <code>go <b>on</b></code> oro <span translate='no'>stop</span>",
        ),
        (
            "Fish &amp; chips&nbsp;cost &lt; 5&#8364; &copy; us",
            "Fisho &amp; chipso&nbsp;costo &lt; 5&#8364; &copy; uso",
        ),
        ("Rest<br>Sleep well<br/>and long", "Resto<br>Sleepo wello<br/>ando longo"),
        ("Drink H<sub>2</sub>O daily<sup>1</sup>.", "Drinko H<sub>2</sub>O dailyo<sup>1</sup>."),
        ("Be <b>un</b>happy to<wbr>day", "Beo <b>unhappyo</b> todayo<wbr>"),
        ("<b>Go on. Stop</b> now.", "<b>Goo ono. Stopo</b> nowo."),
        (
            "<a><img src=a> Home</a> page <i class=icon></i> here",
            "<a><img src=a> Homeo</a> pageo <i class=icon></i> hereo",
        ),
        ("Go <b>on <i>and</b> on</i> if a <b", "Goo <b>ono <i>ando</b> ono</i> ifo a &lt;b"),
    ],
)
def test_html(source, expected):
    assert translate(source, format="html").text == (expected or source)


@pytest.mark.parametrize(
    "source, expected",
    [
        (
            '\ufeff<?xml version="1.0"?>\r\n<!DOCTYPE a [<!ENTITY co "Acme">]>\r\n<a b="é"><c/>Ask &co; now</a>\r\n',
            '\ufeff<?xml version="1.0"?>\r\n<!DOCTYPE a [<!ENTITY co "Acme">]>\r\n<a b="é"><c/>Asko &co; nowo</a>\r\n',
        ),
        ("<a><![CDATA[Go & stop]]></a>", "<a><![CDATA[Goo & stopo]]></a>"),
        ("<a><![CDATA[<p>Go <b>on</b></p>]]></a>", "<a><![CDATA[<p>Goo <b>ono</b></p>]]></a>"),
        (
            '<s translatable="false">Go</s><s>Ask <x id="1"/> now</s>',
            '<s translatable="false">Go</s><s>Asko <x id="1"/> nowo</s>',
        ),
        ('<a xml:space="preserve">Go\n  on</a>', '<a xml:space="preserve">Goo\n  ono</a>'),
    ],
)
def test_xml(source, expected):
    assert translate(source, format="xml").text == expected


@pytest.mark.parametrize(
    "format, source, sentences",
    [
        ("xml", "<book><name>Red owls</name><by>Anna</by></book>", ["Red owls", "Anna"]),
        ("xml", "Do this:<ul><li>Sit</li><li>Stay</li></ul>", ["Do this:", "Sit", "Stay"]),
        ("html", "<nav><a>Home</a> <a>About us</a></nav>", ["Home", "About us"]),
        ("html", "<p><b>Read</b> <a>the guide</a></p>", ["Read the guide"]),
        ("html", "<p><b>All of it.</b> <i>And more.</i></p>", ["All of it.", "And more."]),
    ],
)
def test_what_counts_as_one_sentence(format, source, sentences):
    model = faithful()
    translate(source, model, format=format)
    assert model.seen == sentences
    assert model.aligned == (sentences if "guide" in source else [])


@pytest.mark.parametrize(
    "source, sentences, expected",
    [
        ("Prices<sup>1</sup> rose", ["Prices rose"], "roseo Priceso<sup>1</sup>"),
        ("Old bridge<sup><a>2</a></sup> fell", ["Old bridge fell"], "fello bridgeo<sup><a>2</a></sup> Oldo"),
        ("In 1850<sup><a>&#91;1&#93;</a></sup> too", ["In 1850 too"], "tooo 1850<sup><a>&#91;1&#93;</a></sup> Ino"),
        ("Go.<sup>3, 4</sup> Stop.", ["Go.", "Stop."], "Goo.<sup>3, 4</sup> Stopo."),
        ("Add 5 km<sup>2</sup> now", ["Add 5 ZX now"], "nowo km<sup>2</sup> 5 Addo"),
        ("Inbox<b>3</b>", ["Inbox 3"], "<b>3</b> Inboxo"),
        ("Red <ruby>owl<rt>hint</rt></ruby>", ["Red owl"], "<ruby>owlo<rt>hint</rt></ruby> Redo"),
        ("Press <i class=material-icons>home</i>", ["Press ZX"], "<i class=material-icons>home</i> Presso"),
    ],
)
def test_what_hangs_on_a_word_is_not_read_as_part_of_it(source, sentences, expected):
    model = reversing()
    assert translate(source, model, format="html").text == expected
    assert model.seen == sentences


def test_what_the_model_writes_is_escaped():
    model = Fake(lambda words: [(0, "<script>&")])
    assert translate("<p>Go</p>", model, format="html").text == "<p>&lt;script&gt;&amp;</p>"
    assert translate("<p>Go</p>", format="xml", glossary={"go": "<R&D>"}).text == "<p>&lt;R&amp;D&gt;</p>"


def test_links_refer_to_the_documents():
    source = "<p>Red&nbsp;<b>owls</b></p> <p>hunt <i>mice</i></p>"
    result = translate(source, reversing(), format="html", align=True)
    pairs = [(source[slice(*link.source)], result.text[slice(*link.target)]) for link in result.links]
    assert sorted(pairs) == [(word, mark(word)) for word in ("Red", "hunt", "mice", "owls")]


def test_tags_are_placed_by_position_if_the_model_gives_no_links():
    model = faithful()
    assert (
        translate("Go <b>on</b> now", lambda texts, **options: model(texts), format="html").text
        == "Goo <b>ono</b> nowo"
    )


@pytest.mark.parametrize(
    "format, source, cause",
    [
        ("xml", "<a>\n<b></a>", "line 2: mismatched tag"),
        ("xml", "<a>Fish & chips</a>", "line 1: not well-formed"),
        ("xml", "<a>Go", "ends inside an element"),
        ("html", '<p>\n<a href="x>Go</a>', "line 2: the tag"),
        ("xml", "<a>" * 10_000 + "Go" + "</a>" * 10_000, "limit of 1,000"),
        ("html", "<b>" * 10_000 + "Go", "limit of 1,000"),
        ("pdf", "Go", "text, html, xml"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_markup_names_the_cause(format, source, cause):
    with pytest.raises(ValueError, match=cause):
        translate(source, format=format)


def test_markup_at_the_limit_and_unclosed_items_are_accepted():
    deep = "Go " + "<b>" * 1000 + "on" + "</b>" * 1000
    assert translate(deep, format="html").text == deep.replace("Go", "Goo").replace("on", "ono")
    assert translate("<ul>" + "<li><p>Go" * 2000, format="html").text == "<ul>" + "<li><p>Goo" * 2000


leaves = st.sampled_from(
    ["red ", "Owls hunt", " ", ". ", "\n", "x", "&amp;", "&#160;", "{n}", "🥖", "東京", "STOP", "3.5", ", "]
    + [
        "<br/>",
        '<img src="a"/>',
        "<x/>",
        "<!-- c -->",
        "<code>a <b>b</b></code>",
        "<sup>2</sup>",
        '<q translate="no">Go</q>',
        "http://a.org/b ",
    ]
)
names = st.sampled_from(["b", "i", 'a href="a&amp;b"', "span", "div", "ph"])
markup = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=6).map("".join)
        | st.builds(lambda name, content: f"<{name}>{content or 'go'}</{name.split()[0]}>", names, inner)
    ),
    max_leaves=25,
)


def nesting(source):
    """Which translated elements hold which. A parser finds that only in well-formed markup."""
    root = ElementTree.fromstring(f"<root>{source}</root>")
    containers = [element for element in root.iter() if element.tag in ("root", "a", "i", "div", "ph")]
    return Counter((outer.tag, inner.tag) for outer in containers for inner in outer.iter() if inner in containers)


@seeded
@given(
    st.lists(markup, max_size=6).map("".join), st.sampled_from(["html", "xml"]), st.sampled_from([careless, reversing])
)
def test_any_markup_comes_back_well_formed_with_the_same_tags(source, format, model):
    result = translate(source, model(), format=format, align=True).text
    assert Counter(re.findall("<[^>]*>|&#160;|{n}|🥖", result)) == Counter(re.findall("<[^>]*>|&#160;|{n}|🥖", source))
    assert nesting(result) == nesting(source)
