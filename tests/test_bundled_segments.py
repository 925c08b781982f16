"""The segments that ship for t5-small, on the int8 engine and on text unlike news."""

import pytest
from sacrebleu import sentence_chrf
from transformers import pipeline

import abreast
from abreast.metrics.translation import repetition_rate
from abreast.sentences.steps import draw, summarize, trace

MODEL = "google-t5/t5-small"
REPORT = "The committee said on Tuesday that it would publish its report in May, but the minister has not yet replied."
CHAT = ["Ok thanks, I'll try that now and let you know if it works", "Hi!! My order never came, can you check?"]
LONG = (
    "When the ferry finally left the harbour on Monday morning, the passengers stood on the upper deck and watched the "
    "town disappear in the fog, while the captain explained that the crossing would take six hours, that lunch would "
    "be served in the restaurant at noon, and that the children could visit the bridge in the afternoon if the weather "
    "improved, but most of the travellers were too tired to listen, because they had waited all night in a cold "
    "building without chairs, and they wanted only a cup of coffee, a warm blanket and a quiet place to sleep until "
    "the ship reached the island"
)


@pytest.fixture(scope="module")
def translate():
    return pipeline("translation", model=MODEL, src_lang="en", tgt_lang="de")


def texts(translate, sources, **options):
    return [result["translation_text"] for result in translate(sources, **options)]


@pytest.mark.parametrize("num_segments", [2, 4, 10])
def test_no_loops_and_no_lost_halves(translate, num_segments):
    sources = [REPORT, *CHAT]
    for plain, segmented in zip(
        texts(translate, sources), texts(translate, sources, num_segments=num_segments), strict=True
    ):
        assert 0.75 < len(segmented) / len(plain) < 1.35
        assert sentence_chrf(segmented, [plain]).score > 55
        assert repetition_rate([segmented]) < repetition_rate([plain]) + 10


def test_one_word_lines_are_not_cut_and_long_ones_are(translate):
    words = ["Hello", "Invoice", "Thanks!"]
    assert texts(translate, words, num_segments=10) == texts(translate, words)
    request = translate.translator.request(src_lang="en", tgt_lang="de", num_segments=10)
    [found] = trace(request, [LONG])
    assert summarize([found])["segments"] >= 5
    assert all(word in request.pair.decode(found.tokens) for word in ("Hafen", "Restaurant", "Kinder", "Kaffee"))


@pytest.mark.parametrize("num_segments", [3, 6])
def test_batch_mates_change_nothing(translate, num_segments):
    sources = [REPORT, "Mind the step.", *CHAT, LONG, REPORT.replace("Tuesday", "a rainy Friday")]
    alone = [texts(translate, [source], num_segments=num_segments)[0] for source in sources]
    assert texts(translate, sources, num_segments=num_segments) == alone


def test_the_view_has_a_column_for_each_segment(translate):
    request = translate.translator.request(src_lang="en", tgt_lang="de", num_segments=2)
    [found] = trace(request, [REPORT])
    lines = draw(request.pair, REPORT, found).splitlines()
    assert lines[0].count("|") == 2 and "The committee" in lines[0]
    assert (
        sum(line.count("[end]") for line in lines) == 2 and lines[-1] == texts(translate, [REPORT], num_segments=2)[0]
    )


def test_another_language_pair_gets_the_training_command(translate):
    with pytest.raises(ValueError, match=f"trained for en to de.*abreast train recoversat --model {MODEL}"):
        translate(REPORT, tgt_lang="fr", num_segments=2)


def test_from_pretrained_finds_them(translate):
    model = abreast.RecoverSATForTranslation.from_pretrained(MODEL, num_segments=4)
    source = translate.tokenizer(f"translate English to German: {REPORT}", return_tensors="pt")
    result = model.generate(**source, return_segments=True)
    assert len(result.segments[0]) > 1 and "Dienstag" in translate.tokenizer.decode(result.sequences[0])
