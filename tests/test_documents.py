"""The document layer over fake models, so that every expected text is exact."""

import random
import re

import pytest
from fake_translators import Fake, careless, faithful, mark, reversing, seeded, t5_tokenizer, translate
from hypothesis import given
from hypothesis import strategies as st
from small_tokenizers import FAMILIES, small_tokenizer

from abreast.documents import DocumentTranslator, project_spans
from abreast.tokenization.rewriting import Rewrite
from abreast.tokenization.spelling import spell_unknown
from abreast.translation import Translation

PROTECTED = [
    *"{name} {{guest}} {0} {} {price:.2f} ${HOME} $PATH %s %d %1$s %(user)s %.2f %@ %{id} %USER% #{x} [[page]]".split(),
    *"https://example.org/a-b/c?d=e&f=g#h www.example.com/x anna.b+x@mail.example.co.uk @anna #travel".split(),
    *r"C:\temp\a.txt /etc/nginx/nginx.conf config.yaml ZX70001119 AB-1234 v1.2.3 snake_case --dry-run".split(),
    *"🥖 👩🏽‍🍳 🇩🇪 1️⃣ ❤️ Łódź 東京 Привет مرحبا 10⁶ m² ½ Acme™ ≤ ~ ^ </s> <pad> <extra_id_0> <unk> 2024-03-12".split(),
    "{{ user.name | upper }}",
    "{% if x %}",
    "<product name>",
    "$1",
    r"\cite{smith}",
    "`ls -l`",
    "550e8400-e29b-41d4-a716-446655440000",
]


def answering(*answers):
    remaining = iter(answers)
    return lambda sentences, **options: [[Translation(next(remaining))] for _ in sentences]


@pytest.mark.parametrize(
    "text, language, sentences",
    [
        ("Good evening.  The ferry is late. Shall we?", "en", ["Good evening.", "The ferry is late.", "Shall we?"]),
        ("Der Markt öffnet am 9. Mai um ca. 8 Uhr. Kommst du?", "deu_Latn", None),
        ("9. Mai ist ein Tag.", "de", ["9. Mai ist ein Tag."]),
        ('He said "It is late. Shall we walk?"', "en", ['He said "It is late.', 'Shall we walk?"']),
        ("hello there. how are you? fine", "en", ["hello there.", "how are you?", "fine"]),
        ("See http://a.org/B.Html. Then go.", "en", ["See ZX.", "Then go."]),
        ("See para. 3 for approx. $50. Go on. 3 left.", "en", ["See para 3 for approx $50.", "Go on.", "3 left."]),
        ("So good!!! I love it", "en", ["So good!!!", "I love it"]),
        ("  - [x] Buy milk\r\n1. Sell eggs\n(a) Rest\n> ## Title", None, ["Buy milk", "Sell eggs", "Rest", "Title"]),
        ("| Size | Colour |\nName\tAge", "en", ["Size", "Colour", "Name", "Age"]),
        ("🎉 Great job 🎉 See you! 👋", "en", ["Great job", "See you!"]),
        ("The in\u00advoice  is\u00a0late", "en", ["The invoice is late"]),
    ],
)
def test_what_the_model_reads(text, language, sentences):
    model = faithful()
    translate(text, model, (language, "fr"))
    assert model.seen == (sentences or ["Der Markt öffnet am 9. Mai um ca. 8 Uhr.", "Kommst du?"])
    assert not model.aligned


def test_footnote_marks_are_not_read_and_only_those_inside_a_sentence_need_links():
    model = faithful()
    translate("It opened in 1932.[1] It is new[^a] here² now.[2][3]", model, ("en", "fr"))
    assert model.seen == ["It opened in 1932.", "It is new here now."]
    assert model.aligned == ["It is new here now."]


def test_a_footnote_mark_follows_its_word_and_a_power_stays_on_its_unit():
    result = translate("Prices¹ rose[12] by 5 km² today.[3]", reversing())
    assert (result.text, result.warnings) == ("todayo km² 5 byo roseo[12] Priceso¹.[3]", [])


def test_splitting_can_be_replaced_or_switched_off():
    assert translate("Go; stop. Go", answering("a", "b"), split_sentences=lambda t: t.split(";")).text == "a b"
    assert translate("Go. Stop.\nGo", answering("a", "b"), split_sentences=False).text == "a\nb"
    with pytest.raises(ValueError, match="parts of its text"):
        translate("Go", split_sentences=lambda text: ["Stop"])


def test_a_paragraph_longer_than_the_splitters_window():
    model = faithful()
    sentences = [f"Mr. Smith saw {n} owls in the U.S. Army camp." for n in range(100, 500)]
    translate(" ".join(sentences), model)
    assert model.seen == sentences


@pytest.mark.parametrize(
    "text", ["", " \n\t", "*** --- !!!", "🥖 🥖", "1,500", "{name}: %d", "https://a.org/b", "東京"]
)
def test_text_without_words_is_returned_unread(text):
    assert translate(text, answering()).text == text


def test_long_sentences_are_cut_to_fit_and_lose_nothing():
    rng = random.Random(0)
    words = ["".join(rng.choices("bcdfghaeiou", k=7)) + rng.choice(["", "", "", ","]) for _ in range(400)]
    for split in (True, False):
        model = faithful()
        result = translate(" ".join(words), model, max_tokens=60, split_sentences=split)
        assert result.text == re.sub(r"\w+", lambda word: mark(word[0]), " ".join(words))
        assert max(len(t5_tokenizer().tokenize(sentence)) for sentence in model.seen) <= 60


def test_an_invention_for_a_sentence_in_lower_case_is_redone_with_a_capital():
    invention = "Sehr freundliches Personal, gutes Frühstück."
    assert translate("good bye.", answering(invention, "Tschüss.")).text == "Tschüss."
    assert translate("good bye.", answering(invention, invention[::-1])).text == invention
    assert translate("good bye.", answering("good bye.", "Tschüss.")).text == "Tschüss."
    assert translate("can i help?", answering("ich hoffe es.", "Kann ich helfen?")).text == "Kann ich helfen?"
    assert translate("Good bye.", answering(invention)).text == invention
    assert translate("good bye.", answering("auf Wiedersehen.")).text == "auf Wiedersehen."


def test_a_skipped_clause_is_translated_in_halves():
    lazy = Fake(lambda words: list(enumerate(words))[: 3 if len(words) > 8 else None])
    text = "The ferry left the harbour late, but the passengers did not mind"
    assert translate(text, lazy).text == text


@pytest.mark.parametrize(
    "label, read, answer, expected",
    [
        ("&Open", "Open", "Offen", "&Offen"),
        ("E&xit", "Exit", "Beenden", "&Beenden"),
        ("Save _As…", "Save As…", "Datei ablegen…", "Datei _ablegen…"),
        ("Pre_ferences", "Preferences", "Präferenzen", "Prä_ferenzen"),
        ("&Save %s", "Save ZX", "ZX ablegen", "%s &ablegen"),
        ("&Print...", "Print...", "印刷...", "印刷(&P)..."),
    ],
)
def test_an_access_key_is_not_read_and_marks_the_translation(label, read, answer, expected):
    model = faithful()
    translate(label, model)
    assert model.seen == [read]
    assert translate(label, answering(answer)).text == expected


def test_an_access_key_goes_with_links_a_glossary_and_entities():
    result = translate("Ne&w file", align=True)
    assert result.text == "Ne&wo fileo"
    assert [(link.source, link.target) for link in result.links] == [((0, 4), (0, 5)), ((5, 9), (6, 11))]
    assert translate("E&xit", glossary={"exit": "Ende"}).text == "&Ende"
    assert translate("<a>E&amp;xit</a>", answering("Ende"), format="xml").text == "<a>&amp;Ende</a>"


@pytest.mark.parametrize(
    "text",
    ["Call AT&T", "Call at&t", "Play rock&roll", "Bad data_base", "No _id here", "Open My_file", "Pass &value to it."],
)
def test_what_only_looks_like_an_access_key_is_read(text):
    model = faithful()
    translate(text, model)
    assert model.seen == [text]


@pytest.mark.parametrize(
    "text, answer, expected",
    [
        ('"It is late."', '"Es ist spät. "', '"Es ist spät."'),
        ('"It is late."', "« Il est tard.", "« Il est tard. »"),
        ('"It is late."', "»Es ist spät.«", "»Es ist spät.«"),
        ('"It is late.', "« Il est tard.", "« Il est tard."),
    ],
)
def test_a_quotation_ends_as_its_source_does(text, answer, expected):
    assert translate(text, answering(answer)).text == expected


def stopping_after(most):
    return Fake(lambda words: list(enumerate(words))[:most])


# Words of several tokens, so that a sentence within the limit of characters has over a hundred.
RARE_WORDS = ["".join(random.Random(seed).choices("bdfgkpqxz", k=5)) for seed in range(60)]


@pytest.mark.parametrize("end", [".", '."', "", ","])
def test_a_translation_that_breaks_off_is_redone_in_halves(end):
    text = f"{' '.join(RARE_WORDS[:30])}, {' '.join(RARE_WORDS[30:])}{end}"
    result = translate(text, stopping_after(57))
    assert (result.text, result.warnings) == (text, [])
    unsplit = translate(text, stopping_after(57), split_sentences=False)
    assert "may be incomplete" in unsplit.warnings[0]


def test_a_half_that_breaks_off_is_halved_again():
    text = f"{' '.join(RARE_WORDS[:13])}; {' '.join(RARE_WORDS[13:])}."
    assert translate(text, stopping_after(44)).text == text


@pytest.mark.parametrize("end", [".", "?!", '."', ";"])
def test_a_long_translation_that_ends_is_not_redone(end):
    model = faithful()
    translate(" ".join(RARE_WORDS) + end, model)
    assert len(model.seen) == 1


@pytest.mark.parametrize("span", PROTECTED)
def test_a_protected_span_stays_in_its_sentence_and_its_place(span):
    model = reversing()
    result = translate(f"People send {span} every day.", model)
    expected = [f"dayo everyo {span} sendo Peopleo.", f"dayo everyo sendo {span} Peopleo."]  # an emoji follows its word
    assert len(set(model.seen)) == 1 or span in ("--dry-run", "AB-1234", "2024-03-12")
    assert result.text in expected and not result.warnings


@seeded
@given(st.lists(st.sampled_from(PROTECTED), min_size=1, max_size=14, unique=True), st.randoms(use_true_random=False))
def test_each_protected_span_survives_a_careless_model_once(spans, rng):
    text = "".join(f"{rng.choice(['We saw', 'and then', 'but. Now'])} {span} " for span in spans) + "today."
    result = translate(text, careless(), align=True)
    for span in spans:
        assert result.text.count(span) >= text.count(span)
        assert result.text.count(span) == text.count(span) or not span.startswith(("{", "%", "http"))
    for link in result.links:
        assert text[slice(*link.source)].strip() and result.text[slice(*link.target)].strip()


@seeded
@given(st.lists(st.text() | st.sampled_from([*PROTECTED, " ", "\n", "\r\n", "\t", "Go on. ", "STOP NOW ", "1,5"])))
def test_any_text_keeps_its_line_ends_and_indents(parts):
    def layout(text):
        return re.findall(r"^[^\S\n]*|\r?\n|[\t\x85\u2028\u2029]", text, re.MULTILINE)

    text = "".join(parts)
    result = translate(text, careless(), align=True)
    assert layout(result.text) == layout(text)
    assert all(link.source[1] <= len(text) and link.target[1] <= len(result.text) for link in result.links)


@pytest.mark.parametrize("family", FAMILIES)
def test_what_is_hidden_depends_on_the_tokenizer(family, tmp_path):
    tokenizer, model = small_tokenizer(family, tmp_path), faithful()
    control = max(tokenizer.all_special_tokens, key=len)
    [[result]] = DocumentTranslator(tokenizer, "en", None, 500).translate([f"the {control} “hunt” Łódź"], model)
    assert result.text.replace('"', "“", 1).replace('"', "”") == f"theo {control} “hunto” Łódź"
    assert control not in model.seen[0] and ("Łódź" in model.seen[0]) == (family == "bart")


def test_stand_ins_avoid_the_texts_own_words():
    assert translate("The ZX and QX cost 47 for {a} or %d").text == "Theo ZX ando QX costo 47 foro {a} oro %d"


@pytest.mark.parametrize(
    "source, written, expected",
    [
        ("3,300,114.50", "3.300.114.50", "3.300.114,50"),
        ("1,500", "1,500", "1.500"),
        ("1,500", "1 500", "1 500"),
        ("1.500", "1.500", "1,500"),
        ("2.5", "25", "2,5"),
        ("2.5", "2.5", "2.5"),
        ("version 3.11", "Version 3,11", "Version 3.11"),
        ("5:30 p.m", "17.30 Uhr", "17.30 Uhr"),
        ("$89", "89,00 $", "89,00 $"),
        ("-1,500", "ZX", "-1.500"),
        ("850,000 or 190", "870 000 oder 90", "850.000 oder 190"),
        ("5 years", "fünf Jahre", "fünf Jahre"),
    ],
)
def test_numbers_keep_their_value(source, written, expected):
    assert translate(f"it is {source}", answering(f"es ist {written}")).text == f"es ist {expected}"


def test_a_changed_number_or_code_is_retried_behind_a_stand_in():
    model = answering("Kiste AB1243 wiegt 315 kg", "Kiste ZX wiegt 47 kg")
    assert translate("Crate AB1234 weighs 153 kg", model).text == "Kiste AB1234 wiegt 153 kg"


def test_what_stays_wrong_is_named():
    assert "{name}" in translate("Hello {name}", answering(*["Hallo"] * 3)).warnings[0]
    assert "changed places" in translate("Copy %s to %s now", reversing()).warnings[0]
    assert not translate("Copy %1$s to %2$s now", reversing()).warnings
    empty = translate("Hello there", answering(""))
    assert empty.text == "Hello there" and "no translation" in empty.warnings[0]


def test_typography_that_tokenizers_flatten_is_put_back():
    model = answering("Dr. Berg ging 5 km... zu Fuß")
    assert translate("Dr.\u00a0Berg walked 5\u00a0km…", model).text == "Dr.\u00a0Berg ging 5\u00a0km… zu Fuß"


def test_capitals():
    model = faithful()
    assert translate("SEND {name} TO LONDON AND THE USA", model).text == "SENDO {name} TOO LONDONO ANDO THEO USA"
    assert model.seen == ["Send ZX to London and the USA"]
    assert translate("The NATO door is CLOSED now.", reversing()).text == "nowo CLOSEDO iso dooro NATO Theo."


def test_glossary():
    glossary = {"ferry": "Fährschiff", "ferry  port": "Hafen", "Apple": None, "C++": "", "oil": "Öl"}
    result = translate("Ferry port: Apple sells oil, an apple, C++ and a ferry to ferrymen", glossary=glossary)
    assert result.text == "Hafen: Apple sellso Öl, ano appleo, C++ ando a Fährschiff too ferrymeno"
    assert translate("ferry", answering(), glossary=glossary).text == "Fährschiff"
    assert translate("See http://a.org/ferry", glossary=glossary).text == "Seeo http://a.org/ferry"
    with pytest.raises(ValueError, match="glossary maps"):
        translate("Go", glossary={"a": 1})


def test_candidates_and_links_refer_to_the_whole_text():
    texts = ["  Red owls.\n- Ask {name} now", "", "Blue"]
    results = DocumentTranslator(t5_tokenizer(), "en", "de", 500).translate(texts, faithful(candidates=2), align=True)
    assert [[one.text for one in result] for result in results] == [
        ["  Redo owlso.\n- Asko {name} nowo", "  Redo owlso.!\n- Asko {name} nowo!"],
        [""],
        ["Blueo", "Blueo!"],
    ]
    best = results[0][1]
    pairs = [(texts[0][slice(*link.source)], best.text[slice(*link.target)]) for link in best.links]
    assert best.score == -2 and len(pairs) == 8
    assert all(target in (source, mark(source)) for source, target in pairs)


def test_labelled_spans_are_projected():
    text = "Anna Berg visited New York City."
    result = translate(text, reversing(), align=True)
    links = [vars(link) for link in result.links if link.source != (10, 17)]
    spans = [{"start": start, "end": end, "text": "", "label": start} for start, end in [(0, 9), (18, 31), (18, 26)]]
    projected = project_spans([*spans, {"start": 10, "end": 17}], text, result.text, links)
    assert [span and span["text"] for span in projected] == ["Bergo Annao", "Cityo Yorko Newo", "Yorko Newo", None]
    assert projected[1]["label"] == 18
    with pytest.raises(ValueError, match="length of the source"):
        project_spans([{"start": 0, "end": 99}], text, result.text, links)


def test_a_line_without_spaces_is_refused_past_the_limit():
    assert translate("x" * 100_000, answering()).text == "x" * 100_000
    with pytest.raises(ValueError, match="limit of 100,000"):
        translate("x" * 10_000_000)


@seeded
@given(st.lists(st.tuples(st.text("ab", min_size=1), st.text("c"), st.text("d"))))
def test_offsets_cross_a_rewrite_both_ways(parts):
    text, edits, kept = "", [], []
    for copied, old, new in parts:
        kept.append((len(text), len(text) + len(copied)))
        text += copied + old
        edits.append((kept[-1][1], len(text), new))
    rewrite = Rewrite(text, edits)
    for span in kept:
        assert rewrite.text[slice(*rewrite.to_new(span))] == text[slice(*span)]
        assert rewrite.to_old(rewrite.to_new(span)) == span


@pytest.mark.parametrize(
    "language, text",
    [
        ("de", "Öffnen Sie in Österreich das Öl, Ältere Ärzte"),
        ("fr", "À Noël, Ça va, le cœur naïf"),
        ("ro", "Şi Ţara"),
    ],
)
def test_letters_that_t5_cannot_write_are_spelled(language, text):
    assert spell_unknown(re.sub("[ÖÄÀÇëœïŞŢ]", "\ufffd", text), language) == text
