import json
import subprocess
import sys

import pytest
import torch
import transformers
from families import CONFIGS, padded, random_sources, stock_model
from safetensors.torch import load_file, save_file

from abreast import AbreastConfig, AbreastForTranslation


@pytest.fixture(scope="module", params=CONFIGS)
def pair(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stock")
    stock = stock_model(request.param)
    stock.save_pretrained(folder)
    return stock, AbreastForTranslation.from_pretrained(folder)


def batch_for(config):
    labels = padded(random_sources(config, (5, 12, 3, 8), seed=2), -100)["input_ids"]
    return padded(random_sources(config), config.pad_token_id), labels


def test_logits_and_loss_match_the_stock_class(pair):
    stock, ours = pair
    inputs, labels = batch_for(stock.config)
    expected, actual = stock(**inputs, labels=labels), ours(**inputs, labels=labels)
    torch.testing.assert_close(actual.logits[labels >= 0], expected.logits[labels >= 0], atol=2e-4, rtol=1e-4)
    torch.testing.assert_close(actual.loss, expected.loss)


@pytest.mark.parametrize(
    "options",
    [{}, {"use_cache": False}, {"num_beams": 3, "num_return_sequences": 2}, {"forced_bos_token_id": 7, "num_beams": 2}],
)
def test_generate_matches_the_stock_class(pair, options):
    stock, ours = pair
    inputs, _ = batch_for(stock.config)
    options = {"max_new_tokens": 12, "return_dict_in_generate": True, "output_scores": True, **options}
    expected, actual = stock.generate(**inputs, **options), ours.generate(**inputs, **options)
    assert actual.sequences.tolist() == expected.sequences.tolist()
    if "num_beams" in options:
        torch.testing.assert_close(actual.sequences_scores, expected.sequences_scores, atol=1e-4, rtol=1e-4)


def test_saving_and_loading_keeps_everything(pair, tmp_path):
    _, ours = pair
    ours.save_pretrained(tmp_path)
    loaded = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    inputs, labels = batch_for(ours.config)
    assert type(loaded) is AbreastForTranslation
    torch.testing.assert_close(loaded(**inputs, labels=labels).logits, ours(**inputs, labels=labels).logits)
    assert loaded.generate(**inputs, max_length=9).tolist() == ours.generate(**inputs, max_length=9).tolist()
    assert json.loads((tmp_path / "config.json").read_text())["format_version"] == 2


def test_real_t5_small_matches_the_stock_class():
    name = "google-t5/t5-small"
    stock, ours = transformers.AutoModelForSeq2SeqLM.from_pretrained(name), AbreastForTranslation.from_pretrained(name)
    texts = ["The ferry is late.", "We walked along the river, " * 25 + "and then it rained."]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = tokenizer([f"translate English to German: {text}" for text in texts], padding=True, return_tensors="pt")
    with torch.no_grad():  # The long pair reaches every position bucket.
        expected, actual = (model(**inputs, labels=inputs.input_ids).logits for model in (stock, ours))
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=1e-3)
    for beams in (1, 3):
        options = {"num_beams": beams, "max_new_tokens": 12}
        assert ours.generate(**inputs, **options).tolist() == stock.generate(**inputs, **options).tolist()


def test_a_fresh_process_loads_it_without_importing_abreast(tmp_path):
    model = AbreastForTranslation.from_stock(stock_model("marian"))
    model.save_pretrained(tmp_path / "first")
    script = """
import sys, torch, transformers
model = transformers.AutoModelForSeq2SeqLM.from_pretrained(sys.argv[1] + "/first", trust_remote_code=True)
model.save_pretrained(sys.argv[1] + "/second")
print(model.generate(torch.tensor([[5, 6, 7, 0]]), max_length=9).tolist())
"""
    run = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert json.loads(run.stdout) == model.generate(torch.tensor([[5, 6, 7, 0]]), max_length=9).tolist()
    files = [sorted(path.name for path in (tmp_path / name).iterdir()) for name in ("first", "second")]
    assert files[0] == files[1]


@pytest.mark.parametrize("checkpointing", [False, True])
def test_a_model_built_from_a_config_learns_to_reverse(checkpointing):
    torch.manual_seed(0)
    sizes = {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_size": 64, "decoder_ffn_size": 64}
    model = AbreastForTranslation(AbreastConfig(vocab_size=12, hidden_size=32, dropout=0.0, **sizes))
    if checkpointing:
        model.activation_checkpointing_enable()
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(150):
        source = torch.randint(2, 12, (32, 4))
        model(source, labels=source.flip(1)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    source = torch.randint(2, 12, (64, 4))
    assert (model.eval().generate(source, max_new_tokens=4)[:, 1:] == source.flip(1)).float().mean() > 0.95


@pytest.mark.parametrize("family", ["t5", "flan-t5", "bart"])
def test_new_tokens_leave_the_old_logits_alone(family, tmp_path):
    model = AbreastForTranslation.from_stock(stock_model(family))
    inputs, labels = batch_for(model.config)
    before = model(**inputs, labels=labels).logits
    model.resize_token_embeddings(100)
    model.save_pretrained(tmp_path)
    after = AbreastForTranslation.from_pretrained(tmp_path)(**inputs, labels=labels).logits
    assert after.shape[-1] == 100
    torch.testing.assert_close(after[..., :96], before)


def test_an_unknown_model_type_is_named(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="Unknown model type 'bert'"):
        AbreastForTranslation.from_pretrained(tmp_path)


def test_a_source_past_the_position_table_is_refused():
    model = AbreastForTranslation.from_stock(stock_model("bart"))
    with pytest.raises(ValueError, match="65 tokens, and this model's limit is 64"):
        model.generate(torch.full((1, 65), 5))


@pytest.mark.parametrize("converted", [False, True])
def test_a_damaged_checkpoint_is_an_error(tmp_path, converted):
    stock = stock_model("t5")
    (AbreastForTranslation.from_stock(stock) if converted else stock).save_pretrained(tmp_path)
    file = tmp_path / "model.safetensors"
    whole = file.read_bytes()
    weights = {name: weight.clone() for name, weight in load_file(file).items() if "final" not in name}
    save_file(weights, file, {"format": "pt"})
    with pytest.raises(OSError, match="lacks 2 of its weights"):
        AbreastForTranslation.from_pretrained(tmp_path)
    file.write_bytes(whole[:-100])
    with pytest.raises(OSError, match="damaged or cut short"):
        AbreastForTranslation.from_pretrained(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    model = AbreastForTranslation.from_stock(stock_model("t5"))
    model.config.format_version = 99
    model.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="format 99"):
        AbreastForTranslation.from_pretrained(tmp_path)
