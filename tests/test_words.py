import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_tokenizers import FAMILIES, small_tokenizer
from transformers import GenerationConfig, PreTrainedConfig

from abreast.tokenization.languages import LanguagePair
from abreast.tokenization.pieces import cut_into_pieces
from abreast.tokenization.words import Words, find_words

quick = settings(max_examples=150, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The  beekeeper's well-worn ﬁle isn't here!", "The beekeeper 's well - worn ﬁle isn't here !"),
        ("L’homme qu'on voit aujourd'hui", "L’ homme qu' on voit aujourd'hui"),
        ("O'Brien's 3,300.50 at 9:30.", "O'Brien 's 3,300.50 at 9:30 ."),
        ("我有2个iPhone。", "我 有 2 个 iPhone 。"),
        ("cook 👩🏽‍🍳, cafe\u0301", "cook 👩🏽‍🍳 , cafe\u0301"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        (" \u200b\t\ufeff", ""),
    ],
)
def test_words_of_raw_text(text, words):
    assert Words.of(text).strings == words.split()


@quick
@given(st.text())
def test_words_are_in_order_and_cover_every_letter(text):
    spans = find_words(text)
    bounds = [bound for span in spans for bound in span]
    assert bounds == sorted(bounds) and all(start < end for start, end in spans)
    covered = {place for span in spans for place in range(*span)}
    assert all(place in covered for place, letter in enumerate(text) if letter.isalnum())


@quick
@given(st.lists(st.text("ab ,.('东", max_size=3)))
def test_the_callers_words_survive_joining(words):
    assert Words.of(words).strings == Words.as_written(words).strings == words
    assert Words.of(words).text == " ".join(words)


def test_words_are_fed_as_people_write_them():
    assert Words.as_written(["l'", "an", "(", "2000", ")", ",", "东京", "大学", "。"]).text == "l'an (2000), 东京大学。"


@pytest.fixture(scope="module", params=FAMILIES)
def languages(request, tmp_path_factory):
    tokenizer = small_tokenizer(request.param, tmp_path_factory.mktemp("tokenizer"))
    return LanguagePair(tokenizer, PreTrainedConfig(), GenerationConfig(decoder_start_token_id=0), "en", "de")


def test_each_word_gets_the_pieces_that_spell_it(languages):
    words = Words.of("Die  Fähre ist nicht hier (seit Tagen) 。 老鼠")
    [pieces] = cut_into_pieces(languages, [words], target=True)
    assert pieces.ids == languages.pieces([words.text], target=True)[0]
    for word, start, end in zip(words.strings, pieces.starts, pieces.ends, strict=True):
        spelled = languages.decode(pieces.ids[start:end])
        assert word in spelled and len(spelled) <= len(word) + 1


@settings(quick, max_examples=40)
@given(st.lists(st.sampled_from(["the", "ﬁle", "\u200b", "", "</s>", "Łódź", "🥖", ",", "猫", "a b"]), min_size=1))
def test_pieces_are_in_range_and_in_order(languages, words):
    [pieces] = cut_into_pieces(languages, [Words.as_written(words)])
    assert len(pieces.starts) == len(words)
    assert (pieces.starts <= pieces.ends).all() and pieces.ends[-1] <= len(pieces.ids)
    assert (np.diff(pieces.ends) >= 0).all()
    assert all(start < end for word, start, end in zip(words, pieces.starts, pieces.ends, strict=True) if word == "the")
