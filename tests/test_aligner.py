import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from families import stock_model
from hypothesis import given, settings
from hypothesis import strategies as st
from small_tokenizers import FAMILIES, small_tokenizer

import abreast
from abreast.alignment.batches import Pair, decoder_lead
from abreast.alignment.linker import METHODS
from abreast.alignment.windows import Windows
from abreast.tokenization.languages import LanguagePair
from abreast.tokenization.pieces import Pieces
from abreast_launcher import main

T5 = "google-t5/t5-small"
OWLS = "Owls hunt mice.", "Eulen jagen Mäuse."
SOURCES = [
    "Mind the step.",
    "The committee has not yet read the report, because the ferry that carried it was late again.",
    "She gave the old fisherman a red lamp.",
    "- Good evening. {guest} booked %d rooms.",
    "In total, EUR 15,000 of material damage was caused, announced the police.",
    "KEEP THE CELLAR DOOR CLOSED",
    "We met in Berlin and talked about the price of bread, the weather and the coming election for three hours.",
]


@pytest.fixture(scope="module")
def aligner():
    return abreast.Aligner.from_pretrained(T5, src_lang="en", tgt_lang="de")


@pytest.fixture(scope="module")
def translate():
    return transformers.pipeline("translation", model=T5, src_lang="en", tgt_lang="de")


def linked_words(result):
    return {(result.source_words[i], result.target_words[j]) for i, j in result.links}


@pytest.mark.parametrize("method", [None, "attention"])
def test_no_link_to_a_prefix_or_an_end_and_the_full_stop_is_no_sink(aligner, method):
    assert aligner.align(*OWLS, method)[0].links == [(0, 0), (1, 1), (2, 2), (3, 3)]


def test_capitals_are_aligned_as_lower_case_is(aligner):
    pair = "i have read the book", "ich habe das buch gelesen"
    [shouted], [calm] = aligner.align(*map(str.upper, pair)), aligner.align(*pair)
    assert (shouted.links, shouted.scores, shouted.source_words[1]) == (calm.links, calm.scores, "HAVE")


@pytest.mark.parametrize("method", ["head", "eam", "attention", "pd", "embedding"])
def test_every_method_follows_words_that_move(aligner, method):
    [result] = aligner.align(
        "Yesterday the government bought a house.", "Ein Haus kaufte die Regierung gestern.", method
    )
    assert {("government", "Regierung"), ("house", "Haus")} <= linked_words(result)


def test_the_head_that_saw_no_gold_links(aligner):
    other = abreast.Aligner.from_pretrained(T5, "en", "de", head="no-gold")
    [first], [second] = other.align(*OWLS), aligner.align(*OWLS)
    assert first.links == second.links and first.scores != second.scores


def test_offsets_slice_the_callers_own_strings(aligner):
    source, target = "The  beekeeper's well-worn ﬁle isn't in Łódź 🥖!", " Die Feile des Imkers ist nicht in Łódź 🥖!"
    [result] = aligner.align([source], [target])
    assert [source[start:end] for start, end in result.source_offsets] == result.source_words
    spans = {(source[slice(*link.source)], target[slice(*link.target)]) for link in result.spans()}
    assert {("ﬁle", "Feile"), ("beekeeper", "Imkers"), ("Łódź", "Łódź"), ("🥖", "🥖")} <= spans


def test_the_callers_own_words_are_kept(aligner):
    [result] = aligner.align([["New York", "", "sleeps", "."]], [("New York", "schläft", "\u200b", ".")], output="soft")
    assert result.links == [(0, 0), (2, 1), (3, 3)]
    assert result.matrix.shape == (4, 4) and result.matrix[2, 1] == pytest.approx(result.scores[1], abs=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_an_empty_side_gives_an_empty_result_in_its_place(aligner, method):
    results = aligner.align([OWLS[0], "Owls", "Mice."], [OWLS[1], " ", "Mäuse."], method)
    assert [bool(result.links) for result in results] == [True, False, True]
    assert aligner.align([], [], method) == []


def test_a_model_serves_the_reverse_direction_too(aligner):
    pair = "I have read the book.", "Ich habe das Buch gelesen."
    [reverse] = abreast.Aligner.from_pretrained(T5, "de", "en").align(*pair[::-1])
    assert sorted((j, i) for i, j in reverse.links) == aligner.align(*pair)[0].links


def test_a_long_pair_is_aligned_from_end_to_end_or_refused(aligner):
    sides = ("Room {} is small", "the ferry costs {}"), ("Zimmer {} ist klein", "die Fähre kostet {}")
    [result] = aligner.align(*(" ".join(side[n % 2].format(n + 100) for n in range(175)) for side in sides))
    assert len(result.source_words) == 700 and sum(i == j for i, j in result.links) > 0.95 * 700
    with pytest.raises(ValueError, match="Pair 2 .* limit is 4000"):
        aligner.align(["a", "bee " * 4001], ["a", "Biene"])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 30), min_size=1, max_size=40), min_size=2, max_size=2))
def test_windows_stay_in_bounds_and_reach_both_ends(piece_counts):
    sides = [
        Pieces([0] * (sum(counts) + 2), 1 + np.cumsum(counts) - counts, 1 + np.cumsum(counts))
        for counts in piece_counts
    ]
    words = [["word"] * len(counts) for counts in piece_counts]
    windows = Windows(Pair(*words, *sides), 20, matrix := np.zeros([*map(len, words)]))
    for _ in range(80):
        if not windows.finished:
            pair = windows.current()
            assert pair.tokens <= 20
            windows.advance(np.ones((len(pair.source_words), len(pair.target_words))), [(0, 0)])
    assert windows.finished and matrix.any(0).all() and matrix.any(1).all()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((["a", "b"], ["c"]), {}, "2 sources and 1 targets"),
        (([None], ["c"]), {}, "source of pair 1"),
        (("a", "b", "magic"), {}, "Known: head, eam"),
        (("a", "b"), {"layers": 6}, "layers 0 to 5"),
        (("a", "b", "head"), {"shifted": True}, "attention"),
        (("a", "b"), {"batch_size": 0}, "batch_size"),
    ],
)
def test_bad_input_names_its_cause(aligner, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        aligner.align(*arguments, **options)


@pytest.mark.parametrize("options", [{}, {"num_beams": 3, "num_return_sequences": 2}, {"num_segments": 2}])
def test_links_of_a_translation_equal_those_found_afterwards(aligner, translate, options):
    for source, results in zip(SOURCES, translate(SOURCES, return_alignment=True, **options), strict=True):
        for result in results if isinstance(results, list) else [results]:
            [alone] = aligner.align(source, result["translation_text"])
            assert result["alignment"] == alone.to_dict()["alignment"] != []


def test_results_depend_on_neither_batch_mates_nor_threads(aligner, translate):
    targets = [result["translation_text"] for result in translate(SOURCES)]
    sources, targets = [*SOURCES, *SOURCES], [*targets, *targets[::-1]]
    with ThreadPoolExecutor(4) as pool:
        alone = [result for [result] in pool.map(aligner.align, sources, targets)]
    assert aligner.align(sources, targets) == alone


def test_generate_returns_alignments(translate):
    model, tokenizer = translate.model, translate.tokenizer
    texts = [f"translate English to {name}: The house is small." for name in ("German", "French")]
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    output = model.generate(**inputs, return_alignment=True, max_new_tokens=20)
    assert torch.equal(output.sequences, model.generate(**inputs, max_new_tokens=20))
    german, french = output.alignments
    assert ("house", "Haus") in linked_words(german) and ("small", "petite") in linked_words(french)
    assert [german] == abreast.Aligner(model, tokenizer, "en", "de", engine="torch").align(german.source, german.target)


@pytest.fixture(scope="module", params=FAMILIES)
def small(request, tmp_path_factory):
    """A random model and its tokenizer."""
    family = request.param
    tokenizer = small_tokenizer(family, tmp_path_factory.mktemp("tokenizer"))
    sizes = dict.fromkeys(["vocab_size", "decoder_vocab_size"] if "marian" in family else ["vocab_size"], 400)
    stock = stock_model("m2m100" if family == "nllb" else family, **sizes)
    stock.generation_config.decoder_start_token_id = tokenizer.eos_token_id
    return abreast.AbreastForTranslation.from_stock(stock), tokenizer


def test_every_family_aligns_by_its_own_attention(small):
    model, tokenizer = small
    aligner = abreast.Aligner(model, tokenizer, "en", "de", engine="torch")
    [result] = aligner.align("late", "die Fähre", layers=1, heads=[0, 2], shifted=False, output="soft")
    assert result.links == [(0, 0), (0, 1)] and np.allclose(result.matrix, 1)
    assert aligner.align(*OWLS) == aligner.align(*OWLS, "attention")
    with pytest.raises(ValueError, match="abreast train align"):
        aligner.align(*OWLS, "head")


def test_generate_finds_every_familys_languages_and_words_in_the_ids(small):
    model, tokenizer = small
    languages = LanguagePair(tokenizer, model.config, model.generation_config, "en", "de")
    source = torch.tensor(languages.encode_sources([OWLS[0]]))
    written = torch.tensor([decoder_lead(languages) + languages.pieces([OWLS[1]], target=True)[0]])
    forced = {"decoder_input_ids": written, "max_new_tokens": 1, "forced_eos_token_id": tokenizer.eos_token_id}
    forced["decoder_start_token_id"] = languages.start[0]
    output = model.generate(source, return_alignment=True, tokenizer=tokenizer, **forced)
    assert output.alignments == abreast.Aligner(model, tokenizer, "en", "de", engine="torch").align(*OWLS)


@pytest.mark.parametrize("shifted", [False, True])
def test_chosen_attention_is_the_stock_models(translate, shifted):
    stock = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5, attn_implementation="eager")
    inputs = translate.tokenizer("translate English to German: the house", text_target="das Haus", return_tensors="pt")
    weights = stock(**inputs, output_attentions=True).cross_attentions[2][0, 3, int(shifted) :][:2, 5:7].detach()
    aligner = abreast.Aligner(stock, translate.tokenizer, "en", "de", engine="torch")
    [result] = aligner.align("the house", "das Haus", layers=2, heads=3, shifted=shifted, output="soft")
    assert np.allclose(result.matrix.T, weights / weights.sum(1, keepdim=True), atol=1e-4)


@pytest.mark.parametrize("method", ["head", "eam"])
def test_the_engine_agrees_with_torch(aligner, translate, method):
    exact = abreast.Aligner(translate.model, translate.tokenizer, "en", "de", engine="torch")
    pair = SOURCES[2], "Sie gab dem alten Fischer eine rote Lampe."
    fast, slow = (own.align(*pair, method, output="soft")[0].matrix for own in (aligner, exact))
    assert np.abs(fast - slow).max() < 0.15


def test_align_and_evaluate_commands(tmp_path, capsys):
    (pairs := tmp_path / "pairs.txt").write_text("Owls  hunt mice . ||| Eulen jagen Mäuse .\n\nmice, ||| Mäuse,\n")
    languages = ["--src-lang", "en", "--tgt-lang", "de"]
    assert main(["align", str(pairs), *languages, "--svg", str(tmp_path)]) == 0
    assert capsys.readouterr().out == "0-0 1-1 2-2 3-3\n\n0-0\n" and (tmp_path / "3.svg").exists()

    assert main(["align", str(pairs), *languages, "--raw"]) == 0
    results = [*map(json.loads, capsys.readouterr().out.splitlines())]
    assert results[0]["alignment"][1]["source"] == [6, 10] and results[2]["links"] == [[0, 0], [1, 1]]

    assert main(["align", str(pairs), "--method", "pmi", "--soft"]) == 0
    assert [len(word.split(",")) for word in capsys.readouterr().out.split()] == [4, 4, 4, 4, 1]

    (gold := tmp_path / "gold").write_text("1-1 2-2 3-3 4p4 1-2\n\n1-1\n")
    assert main(["evaluate", str(pairs), *languages, "--gold", str(gold), "--gold-base", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[T5]["aer"] == pytest.approx(10)
    assert main(["evaluate", str(pairs), *languages, "--gold", str(gold)]) == 1
    assert "Line 1 of" in capsys.readouterr().err
