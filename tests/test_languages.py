import json

import pytest
import transformers
from small_tokenizers import small_tokenizer
from transformers import GenerationConfig, PreTrainedConfig

from abreast.tokenization.languages import LanguagePair

TEXT = "Owls hunt mice."


def pair_of(tokenizer, *languages, config=None, **generation):
    generation = GenerationConfig(**{"decoder_start_token_id": 2, **generation})
    return LanguagePair(tokenizer, config or PreTrainedConfig(), generation, *languages)


@pytest.mark.parametrize(
    ("family", "source", "target"),
    [("mbart", "fr_XX", "de_DE"), ("m2m100", "fr", "de"), ("nllb", "fra_Latn", "deu_Latn")],
)
def test_language_tokens_are_placed_as_the_tokenizer_places_them(family, source, target, tmp_path):
    tokenizer = small_tokenizer(family, tmp_path)
    before = tokenizer(TEXT)["input_ids"]
    config = transformers.MBartConfig() if family == "mbart" else transformers.M2M100Config()
    pairs = [pair_of(tokenizer, *codes, config=config) for codes in ((source, target), ("fr", "DE"))]
    assert tokenizer(TEXT)["input_ids"] == before

    tokenizer.src_lang, tokenizer.tgt_lang = source, target
    expected = tokenizer(TEXT, text_target=TEXT)
    for pair in pairs:
        assert pair.encode_sources([TEXT]) == [expected["input_ids"]]
        assert pair.encode_labels([TEXT]) == [expected["labels"]]
        assert pair.start == ((expected["labels"][-1],) if family == "mbart" else (2, expected["labels"][0]))
        assert pair.decode(expected["labels"]) == TEXT

    with pytest.raises(ValueError, match=f"Unknown target language 'klingon'.*{target}"):
        pair_of(tokenizer, source, "klingon")
    with pytest.raises(ValueError, match="needs src_lang and tgt_lang"):
        pair_of(tokenizer)


def test_a_short_code_picks_the_usual_script(tmp_path):
    tokenizer = small_tokenizer("nllb", tmp_path)
    found = [pair_of(tokenizer, "en", code).tgt_lang for code in ("zh", "zh-TW", "ar", "sr", "pt-BR")]
    assert found == ["zho_Hans", "zho_Hant", "arb_Arab", "srp_Cyrl", "por_Latn"]


def test_a_model_tuned_for_one_direction_needs_no_languages(tmp_path):
    tokenizer = small_tokenizer("mbart", tmp_path)
    romanian = tokenizer.lang_code_to_id["ro_RO"]
    pair = pair_of(tokenizer, config=transformers.MBartConfig(), decoder_start_token_id=romanian)
    assert (pair.src_lang, pair.tgt_lang, pair.start) == ("en_XX", "ro_RO", (romanian,))


def test_marian_checks_its_one_direction_or_takes_a_target_code(tmp_path):
    tokenizer = small_tokenizer("marian", tmp_path)
    tokenizer.source_lang, tokenizer.target_lang = "en", "deu"
    assert pair_of(tokenizer, "en", "de").encode_sources([TEXT]) == [tokenizer(TEXT)["input_ids"]]
    with pytest.raises(ValueError, match="Unknown target language 'fr'. This model knows: deu"):
        pair_of(tokenizer, "en", "fr")

    vocabulary = json.loads((tmp_path / "vocab.json").read_text())
    vocabulary |= {">>fra<<": len(vocabulary), ">>spa<<": len(vocabulary) + 1}
    (tmp_path / "vocab.json").write_text(json.dumps(vocabulary))
    tokenizer = transformers.MarianTokenizer(*[str(tmp_path / "source.spm")] * 2, str(tmp_path / "vocab.json"))
    assert pair_of(tokenizer, "en", "es").encode_sources([TEXT]) == [tokenizer(f">>spa<< {TEXT}")["input_ids"]]


def test_t5_takes_its_prefix_from_the_config():
    name = "google-t5/t5-small"
    tokenizer, config = transformers.AutoTokenizer.from_pretrained(name), transformers.AutoConfig.from_pretrained(name)
    expected = tokenizer(f"translate English to French: {TEXT}")["input_ids"]
    tokenizer([TEXT], truncation=True, max_length=2)  # A user's own call leaves this setting in the tokenizer.
    assert pair_of(tokenizer, "en", "fr", config=config).encode_sources([TEXT]) == [expected]
    own = pair_of(tokenizer, None, None, "translate English to French: ", config=config)
    assert own.encode_sources([TEXT]) == [expected]
    with pytest.raises(ValueError, match="Unknown source language 'de'. This model knows: en"):
        pair_of(tokenizer, "de", "en", config=config)
    with pytest.raises(ValueError, match="en to de, en to fr, en to ro"):
        pair_of(tokenizer, config=config)
