import copy

import pytest
import torch
from families import CONFIGS, padded, random_sources, stock_model

from abreast import AbreastForTranslation
from abreast.modeling.backend import TorchBackend
from abreast.modeling.search import search
from abreast.modeling.search_settings import SearchSettings, unsupported_options

OPTIONS = [
    {},
    {"forced_bos_token_id": 7, "no_repeat_ngram_size": 2, "min_new_tokens": 4},
    {"num_beams": 4, "num_return_sequences": 3},
    {"num_beams": 3, "forced_bos_token_id": 7, "length_penalty": 0.5, "early_stopping": True},
    {"num_beams": 2, "early_stopping": "never", "no_repeat_ngram_size": 3, "min_length": 5},
    {"num_beams": 3, "bad_words_ids": [[i] for i in range(10, 50)], "renormalize_logits": True},
]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("family", CONFIGS)
def test_our_search_equals_stock_generate(family, options):
    stock = stock_model(family)
    generation = copy.deepcopy(stock.generation_config)
    generation.update(max_new_tokens=11, **options)
    settings = SearchSettings.from_generation_config(generation)
    sources = random_sources(stock.config, (9, 4, 21, 13, 6, 17))
    found = search(TorchBackend(AbreastForTranslation.from_stock(stock)), sources, settings)
    found = [hypothesis for hypotheses in found for hypothesis in hypotheses]

    generation.update(return_dict_in_generate=True, output_scores=True)
    expected = stock.generate(**padded(sources, stock.config.pad_token_id), generation_config=generation)
    rows = [[*row[len(settings.start) :], settings.ends[0]] for row in expected.sequences.tolist()]
    assert [hypothesis.tokens for hypothesis in found] == [row[: row.index(settings.ends[0])] for row in rows]
    if settings.num_beams > 1:
        scores = torch.tensor([hypothesis.score for hypothesis in found])
        torch.testing.assert_close(scores, expected.sequences_scores, atol=1e-4, rtol=1e-4)


def test_a_capped_translation_says_so():
    backend = TorchBackend(AbreastForTranslation.from_stock(stock_model("t5")))
    for beams in (1, 2):
        settings = SearchSettings((0,), (1,), num_beams=beams, suppressed=(1,))
        [[short], [long]] = search(backend, [[5, 1], [5, 6, 7, 1]], settings)
        assert (len(short.tokens), len(long.tokens), short.capped, long.capped) == (26, 32, True, True)


def test_options_that_only_stock_generate_has_are_found():
    generation = stock_model("marian").generation_config
    generation.update(bad_words_ids=[[95]], repetition_penalty=1.0, do_sample=False, top_k=3)
    assert unsupported_options(generation) == []
    generation.update(bad_words_ids=[[5, 6]], repetition_penalty=1.2, do_sample=True)
    assert unsupported_options(generation) == ["bad_words_ids", "do_sample", "repetition_penalty"]
