"""Numbers in English words reach the model as digits."""

import pytest
from fake_translators import faithful, reversing, seeded, translate
from hypothesis import given
from hypothesis import strategies as st

from abreast.tokenization.number_words import find_number_words

SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()
TENS = "- - twenty thirty forty fifty sixty seventy eighty ninety".split()


def spelled(value, joint, hyphen):
    for size, name in ((1000, "thousand"), (100, "hundred")):
        if value >= size:
            rest = joint + spelled(value % size, joint, hyphen) if value % size else ""
            return f"{spelled(value // size, joint, hyphen)} {name}{rest}"
    return SMALL[value] if value < 20 else TENS[value // 10] + (hyphen + SMALL[value % 10] if value % 10 else "")


@seeded
@given(st.integers(1, 999) | st.integers(1, 999_999), st.sampled_from([" ", " and "]), st.sampled_from("- "))
def test_a_number_is_read_back_unless_it_is_simple(value, joint, hyphen):
    words = spelled(value, joint, hyphen)
    is_simple = value < 20 or len(str(value).replace("0", "")) == 1
    assert [*find_number_words(f"Buy {words} eggs")] == ([] if is_simple else [(4, 4 + len(words), str(value))])


@pytest.mark.parametrize(
    "text, read",
    [
        ("Thirty-seven people came.", "37 people came."),
        ("A hundred and three cases.", "103 cases."),
        ("The ninety-one-year-old has fifteen hundred books.", "The 91-year-old has 1500 books."),
        ("Take two thousand, five hundred and six.", "Take 2506."),
        ("Twenty-third of the one hundred and forty-fifth.", "23rd of the 145th."),
        ("It costs twenty-two million.", "It costs 22 million."),
    ],
)
def test_what_the_model_reads(text, read):
    model = faithful()
    translate(text, model)
    assert model.seen == [read]


@pytest.mark.parametrize(
    "text",
    [
        "in nineteen eighty-four",
        "at seven thirty-five",
        "open twenty-four seven",
        "a thirty-second clip",
        "the twenty-first century",
        "one twenty-fifth",
        "twenty third parties",
        "the one hundred and twentieth day",
        "twenty two-bedroom flats",
        "one hundred five-star hotels",
        "he paid five hundred, two days later",
        "the band Twenty One Pilots",
        "between five hundred and two thousand",
        "one hundred and two hundred",
        "several hundred and twenty-five",
        "one million two hundred and fifty thousand",
    ],
)
def test_what_is_no_plain_number_is_left(text):
    assert not any(find_number_words(text))


def test_the_digits_are_linked_to_the_words():
    result = translate("Buy two hundred and six", reversing(), align=True)
    assert result.text == "206 Buyo"
    assert [link.source for link in result.links if link.target == (0, 3)] == [(4, 23)]
    assert translate("Forty-two.").text == "42."
