"""Inputs on which translators fail their users, through the pipeline and the real t5-small."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from families import stock_model
from small_tokenizers import small_tokenizer
from transformers import MarianTokenizer, pipeline

import abreast
from abreast.modeling.decoding import Hypothesis
from abreast.sentences import translator as sentence_layer


@pytest.fixture(scope="module")
def pipe():
    return pipeline("translation", model="google-t5/t5-small", src_lang="en", tgt_lang="de")


@pytest.fixture(scope="module")
def translate(pipe):
    def run(text, **options):
        [result] = pipe(text, **options)
        assert list(result) == ["translation_text"]
        return result["translation_text"]

    return run


def test_no_sentence_is_dropped(translate):
    sentences = ["Good evening.", "The ferry is late again.", "Shall we walk?"]
    assert translate(" ".join(sentences)) == " ".join(map(translate, sentences))
    assert translate(sentences[0]) == "Guten Abend."


@pytest.mark.parametrize("text", ["", "  \n", "---", "?!", "🥖"])
def test_nothing_is_invented(translate, text):
    assert translate(text) == text


def test_a_long_sentence_is_translated_to_its_end(pipe, translate):
    text = (
        "The harbour authority, which has spent the last seven years arguing with the regional government about the "
        "cost of repairing the old lighthouse, announced on Thursday evening that the passenger ferries would be "
        "rerouted throughout the autumn and winter, that the fishing fleet would be moored upstream, and that "
        "residents would be offered free tickets for the night train to Lisbon."
    )
    [unsplit] = pipe(text, tgt_lang="fr", split_sentences=False)
    assert "Lisbonne" not in unsplit["translation_text"] and unsplit["warnings"]
    assert translate(text, tgt_lang="fr").endswith("Lisbonne.")


def test_breaks_and_indents(translate):
    assert translate("Size\r\n  Colour\n\nWeight\n") == "Größe\r\n  Farbe\n\nGewicht\n"


def test_capitals(translate):
    assert translate("KEEP THE CELLAR DOOR CLOSED") == translate("Keep the cellar door closed").upper()


@pytest.mark.parametrize(
    "text, expected",
    [
        ("{{guest}} booked %d rooms for {date}.", r"\{\{guest\}\} [a-z]+ %d Zimmer für \{date\}[a-z ]*\."),
        ("Crate ZX70001119 costs 3,300,114.50.", r"\w+ ZX70001119 kostet 3\.300\.114,50\."),
        ("The sign says “fresh bread” 🥖 and the cook 👩🏽‍🍳 agrees.", r"[^🥖]+rot“ 🥖 und der Koch 👩🏽‍🍳 [a-z ]+\."),
        ("We met in Łódź and again in 東京.", r"Wir [a-z ]+ in Łódź und [a-z ]+ in 東京[a-z ]*\."),
        (r"Use x < 3 and y ~ 4 in C:\temp.", r"\w+ Sie x < 3 und y ~ 4 in C:\\temp\."),
        ("Type </s> to end the line, then press Enter.", r"Geben Sie </s> ein, um die Zeile .* Enter.*"),
        (
            "Prices are at https://example.org/green-house/new?size=small.",
            r"Die Preise [a-z ]+ https://example\.org/green-house/new\?size=small\.",
        ),
        ("Open the door in Austria… now.", r"Öffnen Sie .*Österreich….*"),
        ("Row, row, row.", r"(\w+), \1, \1\."),
    ],
)
def test_what_must_survive(translate, text, expected):
    assert re.fullmatch(expected, translate(text))


def test_inline_tags(translate):
    result = translate('Switch <b>the <i>red</i> lamp</b> off<img src="a.png"> tonight.', format="html")
    assert "<b>die <i>rote</i> Lampe</b>" in result and result.count('<img src="a.png">') == 1
    assert re.sub("<.*?>", "", result) == translate("Switch the red lamp off tonight.")


def test_html_is_read_as_a_browser_would(translate):
    kept = "<script>go('home')</script><style>p {}</style><code>go home</code><p translate=\"no\">Go home</p>"
    result = translate(f"<p>The kettle has\n  boiled dry.</p>{kept}", format="html")
    assert result == f"<p>{translate('The kettle has boiled dry.')}</p>{kept}"


def test_an_endless_sentence_is_translated_whole(translate):
    assert translate("the pump hums and " * 400).count("Pumpe") == 400


def test_glossary(translate, tmp_path):
    (tmp_path / "terms.csv").write_text("en,de\nferry,Fährschiff\nGreen House,\n", encoding="utf-8")
    for glossary in ({"ferry": "Fährschiff", "Green House": None}, tmp_path / "terms.csv"):
        result = translate("The ferry to Green House is late.", glossary=glossary)
        assert re.fullmatch(r"Das Fährschiff \w+ Green House ist \w+\.", result)


def test_a_loop_and_a_cap_are_named(pipe, monkeypatch):
    assert "length limit" in pipe("The ferry is late again today.", max_new_tokens=3)[0]["warnings"][0]
    loop = pipe.tokenizer.encode("und dann " * 30, add_special_tokens=False)
    monkeypatch.setattr(sentence_layer, "search", lambda *_: [[Hypothesis(loop, 0.0, True)]])
    [result] = pipe("The ferry is late.")
    assert result["translation_text"] == "und dann" and "repeated itself" in result["warnings"][0]


def test_a_result_does_not_depend_on_its_batch_mates(pipe):
    long = " ".join(["The old man who lives by the harbour said that the winter boats were late"] * 6) + "."
    assert pipe(["Mind the step.", long], return_alignment=True)[0] == pipe("Mind the step.", return_alignment=True)[0]


def test_every_text_gets_its_candidates_in_order(pipe):
    texts = ["The dog sleeps. It snores.", "", "Hello {name}!", "The cat eats.", "Water is wet."]
    results = pipe(texts, batch_size=2, num_beams=3, num_return_sequences=3)
    for candidates, word in zip(results, ["Hund", "", "{name}", "Katze", "Wasser"], strict=True):
        found = [candidate["translation_text"] for candidate in candidates]
        assert len(found) == 3 and word in found[0] and (len(set(found)) > 1) == bool(word)


def test_threads_get_what_serial_calls_get(pipe):
    def call(index):
        text = f"<p>We saw <b>{index + 2} owls</b> in Łódź. GO HOME NOW</p>"
        return pipe(text, tgt_lang=["de", "fr", "ro"][index % 3], format="html", return_alignment=True)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(16))) == [call(index) for index in range(16)]


def test_a_local_folder_needs_no_network(pipe, translate, tmp_path, monkeypatch):
    pipe.save_pretrained(tmp_path)
    attempts = []
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address) or [])
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    local = pipeline("translation", model=str(tmp_path), src_lang="en", tgt_lang="de", engine="torch")
    assert local("Good evening.")[0]["translation_text"] == "Guten Abend." and not attempts


def test_a_marian_target_code_goes_with_each_sentence(tmp_path, monkeypatch):
    small_tokenizer("marian", tmp_path)
    vocabulary = json.loads((tmp_path / "vocab.json").read_text())
    (tmp_path / "vocab.json").write_text(json.dumps(vocabulary | {">>fra<<": len(vocabulary)}))
    tokenizer = MarianTokenizer(*[str(tmp_path / "source.spm")] * 2, str(tmp_path / "vocab.json"))
    read = []

    def echo(backend, sources, settings, domains):
        read.extend(tokenizer.convert_ids_to_tokens(source[0]) for source in sources)
        return [[Hypothesis(source[1:], 0.0, False)] for source in sources]

    monkeypatch.setattr(sentence_layer, "search", echo)
    marian = pipeline("translation", model=stock_model("marian"), tokenizer=tokenizer, engine="torch")
    assert marian(">>fra<< Owls hunt. The ferry.") == [{"translation_text": "Owls hunt. The ferry."}]
    assert read == [">>fra<<"] * 2


def test_an_unknown_language_lists_the_known_ones(pipe):
    with pytest.raises(ValueError, match="klingon.*de, fr, ro"):
        pipe("Hello", tgt_lang="klingon")


def test_each_of_several_like_sentences_is_linked(pipe):
    [result] = pipe("Go home. Go home. Go home.", return_alignment=True)
    assert {3, 12, 21} <= {link["source"][0] for link in result["alignment"]}


def test_links_and_spans_refer_to_the_callers_text(pipe):
    text = "  Hello!\n- The  red lamp is in Łódź. Anna Berg bought it."
    [result] = pipe(text, return_alignment=True)
    target, alignment = result["translation_text"], result["alignment"]
    pairs = {(text[slice(*link["source"])], target[slice(*link["target"])]) for link in alignment}
    assert {("Hello", "Hallo"), ("lamp", "Lampe"), ("Łódź", "Łódź")} <= pairs
    spans = [{"start": text.index(name), "end": text.index(name) + len(name)} for name in ("red lamp", "Anna Berg")]
    projected = abreast.project_spans(spans, text, target, alignment)
    assert [target[span["start"] : span["end"]] for span in projected] == ["rote Lampe", "Anna Berg"]
