import os
import re
import subprocess
import sys

from families import stock_model
from huggingface_hub import ModelCard
from small_tokenizers import small_tokenizer
from stand_in_hub import stand_in_hub

from abreast import AbreastConfig
from abreast.hub_cards.card import build_card, replace_blank_card

PUSH_AND_USE = """
import re, sys, abreast
from huggingface_hub import ModelCard
from transformers import pipeline

local = pipeline("translation", model=sys.argv[1], src_lang="en", tgt_lang="de")
print(local("Put your text here."))
local.push_to_hub("team/model")
exec(re.search("```python(.*?)```", ModelCard.load("team/model").text, re.DOTALL)[1])
"""


def test_a_pushed_model_has_a_card_whose_example_runs(tmp_path):
    tokenizer = small_tokenizer("t5", tmp_path)
    tokenizer.save_pretrained(tmp_path / "private-folder")
    stock_model("t5", vocab_size=len(tokenizer)).save_pretrained(tmp_path / "private-folder")
    with stand_in_hub() as (address, files):
        environment = os.environ | {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "home"), "HF_TOKEN": "test"}
        command = [sys.executable, "-c", PUSH_AND_USE, tmp_path / "private-folder"]
        local, downloaded = subprocess.check_output(command, env=environment, text=True).splitlines()
    assert local == downloaded
    assert {"config.json", "model.safetensors", "tokenizer.json"} <= files.keys()
    assert not any(b"private-folder" in content for content in files.values())
    data = ModelCard(files["README.md"].decode()).data
    assert (data.language, data.pipeline_tag, data.tags) == (["en", "de"], "translation", ["abreast"])


def test_a_card_that_someone_wrote_is_kept(tmp_path):
    (tmp_path / "README.md").write_text("---\nlicense: mit\n---\nOur own words.")
    replace_blank_card(tmp_path, AbreastConfig(), "team/model")
    assert "Our own words." in (tmp_path / "README.md").read_text()


def test_results_are_indexed_and_names_stay_text():
    name = "a\"); print('```')\n# <b>{{ 7 * 7 }}"
    config = AbreastConfig(base_model="google-t5/t5-small")
    card = build_card(config, name, dataset="[x](y) | z", settings={"data": "[x](y) | z"}, results={"bleu": 25.12345})
    card = ModelCard(str(card))
    assert (card.data.base_model, card.data.model_name) == ("google-t5/t5-small", name)
    assert [(result.metric_type, result.metric_value) for result in card.data.eval_results] == [("bleu", 25.1234)]
    before, example, after = re.split("````(?:python)?", card.text)
    assert f"model={name!r}" in example
    assert not re.search(r"<b>|\[x\]|\| z|49", before + after)
