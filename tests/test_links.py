import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abreast
from abreast.alignment.links import SYMMETRIZATIONS, Rule, symmetrize
from abreast.alignment.pharaoh import Labels, format_labels, parse_links, read_links, read_pairs
from abreast.metrics.aer import AER, alignment_scores

quick = settings(max_examples=100, derandomize=True, deadline=None)
link_sets = st.frozensets(st.tuples(st.integers(0, 6), st.integers(0, 6)))


def test_each_symmetrization_on_a_worked_example():
    forward, backward = {(0, 0), (1, 1), (1, 2), (4, 4), (0, 6)}, {(0, 0), (1, 1), (2, 3)}
    grown = {(0, 0), (1, 1), (1, 2), (2, 3)}
    expected = [{(0, 0), (1, 1)}, forward | backward, grown, grown | {(4, 4), (0, 6)}, grown | {(4, 4)}]
    assert [set(symmetrize(forward, backward, name)) for name in SYMMETRIZATIONS] == expected


@quick
@given(link_sets, link_sets)
def test_symmetrizations_lie_between_intersection_and_union(forward, backward):
    joined = {name: set(symmetrize(forward, backward, name)) for name in SYMMETRIZATIONS}
    assert joined["intersection"] <= joined["grow-diag"] <= joined["grow-diag-final-and"] <= joined["union"]
    for side in (0, 1):
        assert {link[side] for link in joined["grow-diag-final"]} == {link[side] for link in joined["union"]}


def test_hard_threshold_and_symmetrized_outputs():
    scores = np.array([[0.9, 0.6, 0.0], [0.1, 0.4, 0.0]])
    assert Rule("hard").links(scores, 0.3) == Rule().links(scores, None) == [(0, 0), (0, 1)]
    assert Rule().links(scores, 0.3) == Rule(threshold=0.2).links(scores, None) == [(0, 0), (0, 1), (1, 1)]
    assert Rule(symmetrization="intersection").links(scores, 0.3) == [(0, 0)]


@pytest.mark.parametrize("options", [("hard", 0.5), ("fuzzy",), (None, 0.5, "union"), (None, float("nan"))])
def test_impossible_rules_are_refused(options):
    with pytest.raises(ValueError):
        Rule(*options)


@quick
@given(link_sets, link_sets, st.sampled_from([0, 1]))
def test_links_survive_writing_and_reading(sure, possible, base):
    labels = Labels(sure, sure | possible)
    assert parse_links(format_labels(labels, base), base) == labels


def test_pairs_as_people_save_them(tmp_path):
    (path := tmp_path / "pairs.txt").write_bytes("\ufeffa b ||| x\r\n\r\n||| y\r\nc|||z\r\nd\tw".encode())
    assert [*read_pairs(path)] == [("a b", "x"), ("", ""), ("", "y"), ("c", "z"), ("d", "w")]


@pytest.mark.parametrize("line", ["only one side", "a ||| b ||| c"])
def test_a_line_that_is_not_a_pair_is_named(tmp_path, line):
    (path := tmp_path / "pairs.txt").write_text(f"a ||| b\n{line}\n")
    with pytest.raises(ValueError, match="Line 2 of"):
        [*read_pairs(path)]


@pytest.mark.parametrize(
    ("text", "base", "message"),
    [
        ("1-1\n1-1 2-2\n", 0, "Line 2 .* 2-2.* count from 1"),
        ("1-1\n0-1\n", 1, "Line 2 .* count from 0"),
        ("0-0\n0:1\n", 0, "Line 2 .*'0:1'"),
        ("0-0\n", 0, "1 lines of links for 2 pairs"),
        ("0-0\n0-0\n0-0\n", 0, "3 lines of links for 2 pairs"),
    ],
)
def test_links_that_do_not_fit_their_pairs(tmp_path, text, base, message):
    (path := tmp_path / "gold").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_links(path, base, [(2, 2), (2, 2)])


def test_aer_is_summed_over_the_corpus_with_sure_and_possible_links():
    expected = {"aer": 100 * (1 - (2 + 3) / (4 + 3)), "precision": 75.0, "recall": 200 / 3, "f1": 1200 / 17}
    predictions = [[(0, 0), (1, 2), (2, 2)], [(0, 0)], []]
    gold = ["0-0 1-1 1p2", "0-0", ""]
    assert alignment_scores(predictions, map(parse_links, gold)) == pytest.approx(expected)
    metric = AER()
    assert metric.compute(predictions=predictions, references=gold) == pytest.approx(expected)
    metric.add(prediction="0-0", reference="1-1")
    assert metric.compute(base=1)["aer"] == 0


@pytest.mark.parametrize("style", ["links", "heatmap"])
def test_a_picture_keeps_text_as_text(style, tmp_path):
    sources, targets = [["<b>", "&", "a\x00"], ["x"], []], [["猫", '"</text>'], ["y"], []]
    first, _, empty = abreast.Aligner().align(sources, targets, output="soft")
    first.save_svg(tmp_path / "a.svg", style)
    texts = [node.text for node in ElementTree.parse(tmp_path / "a.svg").iter("{http://www.w3.org/2000/svg}text")]
    assert texts == ["<b>", "&", "a ", "猫", '"</text>']
    assert ElementTree.fromstring(empty.to_svg(style)).tag.endswith("svg")
    assert first._repr_svg_() == first.to_svg("heatmap")


def test_pmi_links_words_that_occur_together():
    sources = ["red house", "red door", "old house", "old door"]
    targets = ["maison rouge", "porte rouge", "vieille maison", "vieille porte"]
    results = abreast.Aligner().align(sources, targets, "pmi")
    assert [result.to_pharaoh() for result in results] == ["0-1 1-0", "0-1 1-0", "0-0 1-1", "0-0 1-1"]
    assert results[0].scores == pytest.approx([np.log(2)] * 2, abs=1e-3)
