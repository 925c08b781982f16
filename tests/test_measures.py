"""A number keeps its currency, its unit and its half of the day, whatever the model writes beside it."""

import re

import pytest
from fake_translators import translate

from abreast.translation import Translation


def mended(source, written, language):
    return translate(source, lambda texts, **options: [[Translation(written)] for _ in texts], ("en", language)).text


def misreading(first, with_stand_in):
    """A model that writes `first`, until it is shown a stand-in for the number."""
    return lambda texts, **options: [[Translation(with_stand_in if "47" in text else first)] for text in texts]


@pytest.mark.parametrize(
    "source, language, written, expected",
    [
        ("It is £350m.", "de", "Es sind 350 Mio. EUR.", "Es sind 350 Mio. £."),
        ("It is $20m (£12m).", "de", "Es sind 20 Mio. Euro (12 Mio. Euro).", "Es sind 20 Mio. $ (12 Mio. £)."),
        ("It is £1,099.", "de", "Es sind € 1.099.", "Es sind £ 1.099."),
        ("It is $10 now.", "de", "Es sind 10,- Euro.", "Es sind 10,- $."),
        ("It is 15 € now.", "de", "Es sind 15 US-Dollar.", "Es sind 15 €."),
        ("From £20 to £30.", "de", "Von 20 bis 30 Euro.", "Von 20 bis 30 £."),
        ("It is $42, ok?", "de", "Es sind 42, ok?", "Es sind $42, ok?"),
        ("It is $82 million.", "fr", "C'est 82 millions d'euros.", "C'est 82 millions de $."),
        ("It is $82 million.", "fr", "C'est 82 millions de livres sterling.", "C'est 82 millions de $."),
        ("It is £22 million.", "ro", "Este 22 de milioane de euro.", "Este 22 de milioane de £."),
        ("It is 30 feet high.", "de", "Es ist 30 Meter hoch.", "Es ist 30 Fuß hoch."),
        ("A 500-acre farm.", "de", "Eine 500-Hektar-Farm.", "Eine 500-Acres-Farm."),
        ("It has 800 square feet.", "de", "Es hat 800 Quadratmeter.", "Es hat 800 Quadratfuß."),
        ("It does 60 mph.", "fr", "Elle fait 60 km/h.", "Elle fait 60 mph."),
        ("Come at 7:45pm.", "de", "Komm um 7:45 Uhr.", "Komm um 19:45 Uhr."),
        ("Come at 12:30 am on Monday.", "de", "Komm um 12:30 am Montag.", "Komm um 0:30 am Montag."),
        ("Bring 4 at 9 p.m. today.", "de", "Bring 4 um 9 Uhr.", "Bring 4 um 21 Uhr."),
        ("From 9am to 8:30 PM.", "fr", "De 9 h à 8 h 30.", "De 9 h à 20 h 30."),
        ("It is 25 miles away.", "ro", "Este la 25 de kilometri.", "Este la 25 de miles."),
    ],
)
def test_a_wrong_currency_unit_or_hour_is_replaced(source, language, written, expected):
    assert mended(source, written, language) == expected


@pytest.mark.parametrize(
    "source, language, written",
    [
        ("It is £350m.", "de", "Es sind 350 Millionen Pfund."),
        ("It is $20 or €30.", "de", "Es sind 20 $ 30 €."),
        ("It is $20 or €30.", "de", "Es sind $20 €30."),
        ("From $20 to $30.", "fr", "De 20 à 30 dollars américains."),
        ("It is R$20 now.", "de", "Es sind 20 Real."),
        ("It is $20 now.", "zh", "现在是20美元。"),
        ("It is 20 now.", "de", "Es sind 20 Euro."),
        ("It is 30 feet (9 metres).", "de", "Es sind 30 Fuß (9 Meter)."),
        ("Come at 7pm.", "de", "Komm um 7 Uhr abends."),
        ("Come at 7pm.", "de", "Komm um 7 pm."),
        ("Come at 12pm.", "de", "Komm um 12 Uhr."),
        ("Come at 12am.", "de", "Komm um 12 Uhr nachts."),
        ("Come at 12am.", "de", "Komm um 24 Uhr."),
        ("From 7 to 9pm.", "de", "Von 7 bis 9 Uhr."),
        ("From 3 to 5 pm.", "de", "Von 15 bis 17 Uhr."),
        ("At 3:45, 6:45, or 9:45pm.", "de", "Um 15:45, 18:45 oder 21:45 Uhr."),
        ("At 7pm for 7 people.", "de", "Um 19 Uhr für 7 Personen."),
        ("It was in '67.", "de", "Es war 1967."),
        ("From 7am to 7pm.", "de", "Von 7 Uhr bis 19 Uhr."),
        ("Come at 7:45pm.", "zh", "晚上7:45来。"),
        ("It is 30 miles away.", "fr", "C'est à 30 milles."),
    ],
)
def test_a_right_one_stays(source, language, written):
    assert mended(source, written, language) == written


def test_a_time_is_mended_after_a_stand_in_and_its_link_follows():
    model = misreading("Komm um 19:20 Uhr.", "Komm um 47:00 Uhr.")
    result = translate("Come at 7:10pm.", model, align=True)
    assert result.text == "Komm um 19:10 Uhr."
    assert "19:10" in [result.text[slice(*link.target)] for link in result.links]


def test_a_range_that_starts_in_the_morning_does_not_share_its_mark():
    model = misreading("Von 23 bis 14 Uhr.", "Von 47 bis 14 Uhr.")
    assert translate("From 11 to 2pm.", model).text == "Von 11 bis 14 Uhr."


def test_stand_ins_that_the_model_runs_together_do_not_stay():
    model = misreading("Siehe Artikel 291.", "Siehe Artikel 4758.")
    result = translate("The review was carried out under Article 29 note 1.", model)
    assert sorted(re.findall(r"\d+", result.text)) == ["1", "29"] and result.warnings


def test_a_time_with_a_dot_gets_no_decimal_comma():
    model = misreading("Jusqu'à 16h30.", "Jusqu'à 47h.")
    assert translate("Until 4.30 am.", model, ("en", "fr")).text == "Jusqu'à 4.30h."
