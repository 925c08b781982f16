"""Translations that are invented, copied or looping: noticing them, and trying again."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from families import CONFIGS, random_sources, stock_model
from transformers import pipeline

from abreast import AbreastForTranslation
from abreast.modeling.backend import TorchBackend
from abreast.modeling.decoding import Hypothesis
from abreast.modeling.domains import GENERAL
from abreast.modeling.reliance import blind_score
from abreast.modeling.search_settings import SearchSettings
from abreast.modeling.shortlist import Shortlist
from abreast.sentences import attempts
from abreast.sentences import translator as sentence_layer
from abreast.sentences.faults import Fault, copied_share, find_fault

# Alone, t5-small answers each with a hotel's review or with the English.
IGNORED = {
    "Even if it's just for decoration.": "Dekoration",
    "Damn, that door never closes properly.": "Tür",
    "At a hotel.": "einem Hotel",
    "Great, did you need help looking up options?": "Hilfe",
    "sure, what size did you want?": "Größe",
}


@pytest.fixture(scope="module")
def pipe():
    return pipeline("translation", model="google-t5/t5-small", src_lang="en", tgt_lang="de")


@pytest.mark.parametrize("options", [{}, {"num_segments": 3}, {"num_beams": 2}, {"shortlist": False}])
def test_a_sentence_that_the_model_ignores_is_translated_in_the_end(pipe, options):
    results = pipe([*IGNORED], **options)
    for result, word in zip(results, IGNORED.values(), strict=True):
        assert [*result] == ["translation_text"] and word in result["translation_text"]
        assert result["translation_text"][0].isalpha() and result["translation_text"][-1] in ".?"
    assert results == [pipe(text, **options)[0] for text in IGNORED]


def test_a_second_try_has_links_into_the_callers_text(pipe):
    text = "Hello. " * 80 + "Even if it's just for <b>decoration</b>."
    [result] = pipe(text, format="html", return_alignment=True)
    written = result["translation_text"]
    pairs = {(text[slice(*link["source"])], written[slice(*link["target"])]) for link in result["alignment"]}
    assert ("decoration", "Dekoration") in pairs and "Dekoration</b>" in written


@pytest.mark.parametrize("start", [(2,), (2, 7)])
@pytest.mark.parametrize("family", CONFIGS)
def test_the_blind_score_is_the_stock_models_on_a_blank_source(family, start):
    stock = stock_model(family)
    backend, settings = TorchBackend(AbreastForTranslation.from_stock(stock)), SearchSettings(start, (1,))
    source, blank = random_sources(stock.config, (9, 2))
    target = [11, 5, 30, 8]
    logits = stock(input_ids=torch.tensor([blank]), decoder_input_ids=torch.tensor([[*start, *target]])).logits
    expected = logits[0, len(start) - 1 :].log_softmax(-1)[range(5), [*target, 1]].mean().item()
    assert blind_score(backend, source, blank, target, settings, GENERAL) == pytest.approx(expected, abs=1e-4)

    # A shortlist that leaves nothing out: each source token brings in 30, and the rest are common.
    size = stock.config.vocab_size
    common = np.delete(np.arange(logits.shape[-1]), 30)
    whole = replace(settings, shortlist=Shortlist(common, np.arange(size + 1), np.full(size, 30), []))
    assert blind_score(backend, source, blank, target, whole, GENERAL) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "score, blind, penalty, expected",
    [
        (-1.0, -1.5, 1.0, Fault.INVENTED),
        (-4.0, -1.5, 0.0, Fault.INVENTED),  # The same, as a sum over its four tokens.
        (-1.0, -4.0, 1.0, Fault.NONE),
        (-0.3, None, 1.0, Fault.NONE),
        (-6.0, None, 1.0, Fault.NONE),  # As from a model that has not been trained.
        (float("nan"), None, 1.0, Fault.NONE),
    ],
)
def test_only_an_unsure_result_is_scored_without_its_source(score, blind, penalty, expected):
    settings = SearchSettings((0,), (1,), length_penalty=penalty)
    scorer = (lambda: blind) if blind else (lambda: pytest.fail("a pass was spent"))
    assert find_fault(Hypothesis([5, 6, 7], score), [8, 1], settings, scorer) is expected


@pytest.mark.parametrize("beams, blind, is_invented", [(4, -1.3, True), (4, -2.0, False), (1, -1.3, False)])
def test_beams_are_checked_at_higher_scores_too(beams, blind, is_invented):
    settings = SearchSettings((0,), (1,), num_beams=beams)
    assert (find_fault(Hypothesis([5, 6, 7], -0.6), [8, 1], settings, lambda: blind) is Fault.INVENTED) is is_invented


def test_beams_do_not_turn_a_sentence_into_a_review(pipe):
    texts = {"near the arts center.": "Nähe", "ok, drive safe.": "sicher", "I don't care, go to your room.": "Zimmer"}
    for result, word in zip(pipe([*texts], num_beams=4), texts.values(), strict=True):
        assert word in result["translation_text"]


def test_names_and_short_phrases_are_no_copies():
    assert copied_share("The Bank of New York Mellon", "The Bank of New York Mellon") == 0
    assert copied_share("Owls hunt grey mice", "Owls Hunt grey mice.") == 1
    assert copied_share("Owls live in old oak trees", "Eulen leben in alten Eichen") == 0.2


@pytest.fixture
def scripted(pipe, monkeypatch):
    """Translates with a model that gives these answers in turn. One that begins with "!" is invented."""

    def run(text, *answers, **options):
        waiting, seen = iter(answers), []

        def search(backend, sources, settings, domains):
            seen.append((pipe.tokenizer.decode(sources[0][5:-1]), settings.num_beams))
            answer = next(waiting)
            tokens = pipe.tokenizer.encode(answer.removeprefix("!"), add_special_tokens=False)
            return [[Hypothesis(tokens, -1.0 if answer.startswith("!") else -0.1)]]

        monkeypatch.setattr(sentence_layer, "search", search)
        monkeypatch.setattr(attempts, "blind_score", lambda *_: -1.0)
        [[best]] = pipe.translator.request(src_lang="en", tgt_lang="de", **options)([text])
        assert next(waiting, None) is None
        return best.text, best.warnings, seen

    return run


def test_an_invention_that_stays_is_named(scripted):
    text, warnings, seen = scripted("Owls hunt.", "!Das Hotel.", "!- Das Bett.", "!„Der Sand.“", "!Das Bad.")
    assert (text, warnings) == ("Das Hotel.", [attempts.INVENTED])
    assert seen == [("Owls hunt.", 1), ("- Owls hunt.", 1), ("“Owls hunt.”", 1), ("Owls hunt.", 4)]


def test_beams_are_tried_again_greedily_unless_several_results_are_wanted(scripted):
    answers = "Owls hunt.", "!Das Hotel.", "Eulen jagen."
    assert scripted(*answers, num_beams=3) == ("Eulen jagen.", [], [("Owls hunt.", 3), ("Owls hunt.", 1)])
    assert scripted(*answers, num_beams=3, num_return_sequences=2)[2] == [("Owls hunt.", 3), ("- Owls hunt.", 3)]


@pytest.mark.parametrize(
    "text, answers, options, expected",
    [
        ("He won his 2nd race.", ["Er gewann sein 2.", "Er gewann sein 2. Rennen."], {}, "Er gewann sein 2. Rennen."),
        ("He is in 2nd place.", ["Er ist auf Platz 2.", "Er ist auf Platz 2.."], {}, "Er ist auf Platz 2."),
        ("He is in 2nd place.", ["Er ist auf Platz 2.", "Er ist Zweiter. Sehr gut."], {}, "Er ist auf Platz 2."),
        ("Come on the 2nd.", ["Komm am 2."], {}, "Komm am 2."),
        ("He came 2nd today.", ["Er wurde 2.", "Er wurde heute Zweiter."], {"num_beams": 2}, "Er wurde heute Zweiter."),
        ("He came 2nd today.", ["Er wurde 2.", "Er war 2.", "Er war 2. heute."], {"num_beams": 2}, "Er war 2. heute."),
    ],
)
def test_a_translation_that_stops_at_an_ordinal_is_continued(scripted, text, answers, options, expected):
    assert scripted(text, *answers, **options)[:2] == (expected, [])


@pytest.mark.parametrize("options", [{}, {"num_segments": 4}, {"engine": "torch"}])
def test_the_model_writes_on_past_an_ordinal(options):
    translate = pipeline("translation", model="google-t5/t5-small", src_lang="en", tgt_lang="de", **options)
    [result] = translate("Karjalan Rugby celebrated their 2nd division win in Kuopio on Saturday.")
    assert "Sieg" in result["translation_text"] and not result["translation_text"].endswith("2.")


@pytest.mark.parametrize(
    "text, answers, expected",
    [
        ("Owls hunt.", ["- Eulen jagen."], "Eulen jagen."),
        ("Minus five.", ["-5."], "-5."),
        ("Owls hunt.", ["-", "„Eulen jagen“."], "Eulen jagen."),
        ("Owls hunt.", ["!Das Bett.", "« Eulen jagen. »"], "Eulen jagen."),
        ("Owls hunt here.", ["-", "Hier „jagen“ Eulen."], "Hier jagen Eulen."),
        ("- Owls hunt.", ["„- Eulen jagen.“"], "- Eulen jagen."),
        ('Say "owl".', ["!Das Bett.", 'Sag "Eule".'], 'Sag "Eule".'),
    ],
)
def test_only_the_marks_that_were_added_are_taken_off(scripted, text, answers, expected):
    assert scripted(text, "!Das Hotel.", *answers)[:2] == (expected, [])


def test_a_copy_gives_way_only_to_a_very_different_translation(scripted):
    english, german = "Owls hunt grey mice.", "Eulen jagen heute graue Mäuse."
    assert scripted(english, english, "- Eulen hunt grey Mäuse.", f"„{german}“")[:2] == (german, [])
    assert scripted(german, german, "- Eulen jagen graue Mäuse.", f"„{german}“")[:2] == (german, [])


def test_a_tokenizer_that_adds_nothing_still_gives_a_blank_source(pipe):
    request = pipe.translator.request(src_lang="en", tgt_lang="de")
    pair = copy.copy(request.pair)
    pair.source_lead = pair.source_tail = []
    job, found = attempts.Job("Owls", [411, 210], GENERAL), Hypothesis(pair.pieces(["Eulen jagen"])[0], -1.0)
    backend = pipe.translator.backends.get(request.pair)
    assert attempts.Attempts(pair, 100, False).judge(backend, request.settings, job, [found]).fault is Fault.NONE
