import io
import json
import pickle
import subprocess
import sys

import datasets
import pytest
import torch
import transformers
from families import stock_model
from safetensors.torch import load_file, save_file
from small_tokenizers import small_tokenizer
from transformers import pipeline
from transformers.pipelines.pt_utils import KeyDataset

import abreast
from abreast.sentences import distillation
from abreast_launcher import main

T5_SMALL = "google-t5/t5-small"
GERMAN = ["--src-lang", "en", "--tgt-lang", "de"]
TEXTS = ["The house is small.", "I would like a cup of coffee with milk, please.", "Thank you."]
HOUSE = "Das Haus ist klein."


@pytest.fixture(scope="module")
def translate():
    return pipeline("translation", model=T5_SMALL, src_lang="en", tgt_lang="de")


def texts_of(results):
    return [result["translation_text"] for result in results]


def test_results_have_the_shapes_of_transformers_4(translate):
    assert translate(TEXTS[0]) == [{"translation_text": HOUSE}]
    results = translate(TEXTS, batch_size=2)
    assert results == [translate(text)[0] for text in TEXTS]
    assert list(translate(text for text in TEXTS)) == [[result] for result in results]
    assert translate([]) == []
    [ids] = translate(TEXTS[0], return_tensors=True)
    assert translate.tokenizer.decode(ids["translation_token_ids"]) == f"<pad> {HOUSE}</s>"


def test_n_best_lists_come_with_falling_scores(translate):
    best = translate(TEXTS[1], num_beams=4, num_return_sequences=3, return_scores=True)
    assert len(set(texts_of(best))) == 3
    assert 0 > best[0]["score"] > best[1]["score"] > best[2]["score"]


def test_the_task_name_and_the_call_can_give_the_languages():
    french = pipeline("translation_en_to_fr", model=T5_SMALL)
    assert texts_of(french(TEXTS[0])) == ["La maison est petite."]
    assert texts_of(french(TEXTS[0], tgt_lang="de")) == [HOUSE]


def test_a_text_can_bring_its_own_prefix(translate):
    anywhere = pipeline("translation", model=translate.model, tokenizer=translate.tokenizer, engine="torch")
    texts = [f"translate English to {language}: {TEXTS[0]}" for language in ("French", "German")]
    assert texts_of(anywhere(texts)) == ["La maison est petite.", HOUSE]
    with pytest.raises(ValueError, match="needs src_lang and tgt_lang"):
        anywhere(TEXTS[0])


def test_it_works_with_data_sets(translate):
    corpus, results = datasets.Dataset.from_dict({"en": TEXTS}), translate(TEXTS)
    assert translate(corpus["en"]) == results
    assert list(translate(KeyDataset(corpus, "en"))) == [[result] for result in results]
    assert pickle.loads(pickle.dumps(translate))(TEXTS[0]) == [results[0]]


def test_the_engine_agrees_with_torch_on_plain_sentences(translate):
    exact = pipeline("translation_en_to_de", model=translate.model, tokenizer=translate.tokenizer, engine="torch")
    assert exact(TEXTS) == translate(TEXTS) == translate(TEXTS, shortlist=False)


def test_a_long_translation_is_not_cut_unless_asked_and_then_says_so(translate):
    text = "The people who live near the harbour say that the new ferry, which was bought last year, is often late."
    [whole], [cut] = translate(text), translate(text, max_length=8)
    assert len(whole["translation_text"].split()) > 15
    assert "warnings" not in whole
    assert whole["translation_text"].startswith(cut["translation_text"])
    assert "length limit" in cut["warnings"][0]


def test_options_of_stock_generate_work(translate):
    torch.manual_seed(0)
    samples = translate(TEXTS[1], do_sample=True, temperature=2.0, num_return_sequences=4, max_new_tokens=8)
    assert len(set(texts_of(samples))) == 4
    assert texts_of(translate(TEXTS[0], stop_strings="ist", tokenizer=translate.tokenizer)) == ["Das Haus ist"]
    assert texts_of(translate(TEXTS[0], repetition_penalty=1.1)) == [HOUSE]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tgt_lang": "klingon"}, "knows: de, fr, ro"),
        ({"num_segments": 0}, "num_segments must be a whole number"),
        ({"num_segments": 2.5}, "num_segments must be a whole number"),
        ({"num_segments": 2, "do_sample": True}, "cannot be combined with do_sample"),
        ({"num_beams": 2, "num_return_sequences": 3}, "needs as many beams"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"num_beam": 2}, "num_beam"),
    ],
)
def test_a_bad_option_is_named_in_one_line(translate, options, message):
    with pytest.raises(ValueError, match=message) as error:
        translate("Hello.", **options)
    assert "\n" not in str(error.value)


def saved_small_model(family, folder):
    tokenizer = small_tokenizer(family, folder)
    size = max([len(tokenizer), *getattr(tokenizer, "lang_code_to_id", {}).values()]) + (family == "m2m100")
    sizes = {"vocab_size": size, "max_position_embeddings": 128}
    if family.startswith("marian"):
        sizes |= {"pad_token_id": 2, "decoder_start_token_id": 2}
        sizes["decoder_vocab_size"] = len(getattr(tokenizer, "target_encoder", tokenizer))
    model = stock_model("m2m100" if family == "nllb" else family, **sizes)
    model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    return model, tokenizer


@pytest.mark.parametrize(
    ("family", "source", "target"),
    [
        *[(family, None, None) for family in ("t5", "marian", "marian-two-vocabularies", "bart")],
        *[("mbart", "en_XX", "de_DE"), ("m2m100", "en", "de"), ("nllb", "eng_Latn", "deu_Latn")],
    ],
)
def test_every_family_is_prompted_as_its_stock_class_is(family, source, target, tmp_path):
    stock, tokenizer = saved_small_model(family, tmp_path)
    options = {"max_new_tokens": 4, "num_beams": 2, "bad_words_ids": [[tokenizer.unk_token_id]]}
    forced = {}
    if source:
        tokenizer.src_lang = source
        language = tokenizer.get_lang_id(target) if family == "m2m100" else tokenizer.convert_tokens_to_ids(target)
        forced = {"decoder_start_token_id" if family == "mbart" else "forced_bos_token_id": language}
    [tokens] = stock.generate(**tokenizer("Owls hunt mice", return_tensors="pt"), **options, **forced)

    exact = pipeline("translation", model=str(tmp_path / "model"), src_lang=source, tgt_lang=target, engine="torch")
    [[found]] = exact.translator.request(src_lang=source, tgt_lang=target, **options)(["Owls hunt mice"])
    assert found.text == tokenizer.decode(tokens[1 + (family == "m2m100") :], skip_special_tokens=True).strip()

    exact.save_pretrained(tmp_path / "ours")
    assert "custom_pipelines" not in (tmp_path / "ours" / "config.json").read_text()
    fast = pipeline("translation", model=str(tmp_path / "ours"), src_lang=source, tgt_lang=target)
    again = pipeline("translation", model=stock, tokenizer=tokenizer, src_lang=source, tgt_lang=target)
    assert isinstance(fast.model, abreast.AbreastForTranslation)
    assert fast("Owls hunt mice", **options) == again("Owls hunt mice", **options)


def test_another_model_type_runs_through_stock_generate(tmp_path):
    tokenizer = small_tokenizer("t5", tmp_path)
    torch.manual_seed(0)
    config = transformers.UMT5Config(vocab_size=len(tokenizer), d_model=16, d_kv=4, d_ff=16, num_layers=1)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    options = {"max_new_tokens": 4, "suppress_tokens": [0, 1, 2]}
    [tokens] = model.generate(**tokenizer("Owls hunt mice", return_tensors="pt"), **options)
    [result] = pipeline("translation", model=model, tokenizer=tokenizer)("Owls hunt mice", **options)
    assert result["translation_text"] == tokenizer.decode(tokens, skip_special_tokens=True) != ""
    with pytest.raises(ValueError, match="does not support the model type 'umt5'"):
        pipeline("translation", model=model, tokenizer=tokenizer, engine="onnx")("Owls")


def test_the_pipeline_never_makes_up_missing_weights(tmp_path):
    saved_small_model("t5", tmp_path)
    file = tmp_path / "model" / "model.safetensors"
    save_file({name: weight.clone() for name, weight in load_file(file).items() if "final" not in name}, file)
    with pytest.raises(OSError, match="lacks 2 of its weights"):
        pipeline("translation", model=str(tmp_path / "model"))


def test_the_command_answers_each_line_of_standard_input_before_the_next():
    command = [sys.executable, "-m", "abreast_launcher", "translate", *GERMAN, "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for text, expected in ((TEXTS[0], HOUSE), ("", "")):
            print(text, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline()) == {"translation_text": expected}
    assert process.returncode == 0


def test_help_imports_nothing_heavy():
    script = "import sys, abreast_launcher; abreast_launcher.make_parser().format_help(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.txt", *GERMAN], "missing.txt"),
        (["latin.txt", *GERMAN], "not UTF-8"),
        (["good.txt", "--src-lang", "en", "--tgt-lang", "xx"], "Unknown target language 'xx'"),
        (["good.txt", *GERMAN, "--segments", "500"], "segments"),
        (["good.txt", *GERMAN, "--device", "abacus"], "abacus"),
        (["good.txt", *GERMAN, "--shortlist", "absent.safetensors"], "absent.safetensors"),
        (["good.txt", *GERMAN, "--model", "bert"], "Unknown model type 'bert'"),
        (["good.txt", *GERMAN, "--model", "./nowhere"], "nowhere"),
    ],
)
def test_bad_input_to_the_command_gets_one_line_and_an_exit_status(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    (tmp_path / "good.txt").write_text("Hello.\n")
    (tmp_path / "latin.txt").write_bytes("Café\n".encode("latin-1"))
    transformers.BertConfig().save_pretrained(tmp_path / "bert")
    assert main(["translate", *arguments]) == 1
    output = capsys.readouterr()
    [line] = output.err.splitlines()
    assert line.startswith("abreast: error: ")
    assert message in line
    assert output.out == ""


def test_distilling_resumes_and_its_output_makes_a_shortlist(translate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [{"en": text, "domain": f"d{i}"} for i, text in enumerate([*TEXTS, "word " * 600, "Good night."])]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    chunks, real = [], distillation._translate

    def stop_at_the_second_chunk(translate, jobs):
        chunks.append([source for source, _ in jobs])
        if len(chunks) == 2:
            raise KeyboardInterrupt
        return real(translate, jobs)

    monkeypatch.setattr(distillation, "_CHUNK", 2)
    monkeypatch.setattr(distillation, "_translate", stop_at_the_second_chunk)
    command = ["distill", "in.jsonl", *GERMAN, "--output", "out.jsonl"]
    assert main(command) == 130
    assert not (tmp_path / "out.jsonl").exists()
    with open(next(tmp_path.glob("*.partial")), "a") as progress:
        progress.write('"half a li')
    assert main(command) == 0
    assert chunks.count(TEXTS[:2]) == 1
    del rows[3]
    assert [*map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())] == [
        {"translation": {"en": row["en"], "de": texts_of(translate(row["en"]))[0]}, "domain": row["domain"]}
        for row in rows
    ]
    assert not [*tmp_path.glob("*.partial")]

    sizes = ["--common", "2", "--per-token", "32"]  # In so few pairs, all of a sentence's tokens tie.
    assert main(["shortlist", "out.jsonl", *GERMAN, *sizes, "--output", "tiny.safetensors"]) == 0
    assert translate(TEXTS, shortlist="tiny.safetensors") == translate(TEXTS)
    assert translate("The dog sleeps.", shortlist="tiny.safetensors") != translate("The dog sleeps.")
    with pytest.raises(ValueError, match="made for other languages"):
        translate(TEXTS, shortlist="tiny.safetensors", tgt_lang="fr")


@pytest.mark.parametrize(("accelerator", "engine"), [("cuda", "onnx"), ("mps", "auto")])
def test_an_accelerator_does_not_displace_the_engine(monkeypatch, accelerator, engine):
    monkeypatch.setattr(transformers.pipelines.base, f"is_torch_{accelerator}_available", lambda: True)
    monkeypatch.setattr(getattr(torch, accelerator), "is_available", lambda: True)
    translate = pipeline("translation", model=T5_SMALL, src_lang="en", tgt_lang="de", engine=engine)
    assert translate.translator.backends.uses_onnx
    assert translate(TEXTS[0]) == [{"translation_text": HOUSE}]
