import pytest

from abreast.metrics.translation import omission_rate, repetition_rate, score_translations


def test_a_perfect_translation():
    texts = ["Die Fähre hat heute Verspätung."]
    assert score_translations(texts, texts, "de") == pytest.approx(
        {"bleu": 100, "chrf": 100, "repetition": 0, "omission": 0}
    )


def test_repetition_counts_words_near_their_twin():
    assert repetition_rate(["Das das Boot, Boot,"]) == 50
    assert repetition_rate(["a b c d e f g h i j a", ""]) == 0


def test_omission_counts_each_missing_word():
    assert omission_rate(["das Boot", ""], ["Das Boot, das", "Meer"]) == 50


def test_chinese_is_scored_by_character():
    assert 40 < score_translations(["渡轮今天又晚点了"], ["渡轮今天又晚点啦"], "zho_Hans")["bleu"] < 100


def test_unequal_counts():
    with pytest.raises(ValueError, match="1 translations against 2"):
        score_translations(["a"], ["a", "b"])
