"""A checkpoint of each released format, with every part, must open whole and compute what it did when it was saved."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, pipeline

import abreast

FIXTURES = Path(__file__).parent / "fixtures"
TEXT = "Owls hunt mice, and the ferry is late again."


def outputs_of(folder):
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(TEXT, return_tensors="pt")
    segmented = model.generate(**inputs, num_segments=2, first_tokens=[7, 9], return_segments=True, max_new_tokens=8)
    aligner = abreast.Aligner.from_pretrained(folder, src_lang="en", tgt_lang="de", engine="torch")
    added = {}
    if model.segments.narrow is not None:
        narrow = model.generate(**inputs, num_segments=3, first_tokens=[7, 9, 8], return_segments=True)
        added["narrow"] = [score for segment in narrow.segments[0] for score in segment.scores[1:4]]
    with torch.no_grad():
        return added | {
            "logits": model(**inputs, labels=inputs.input_ids).logits[0, -1, :8].tolist(),
            "domain": model(**inputs, labels=inputs.input_ids, domain="law").logits[0, -1, :8].tolist(),
            "segments": [score for segment in segmented.segments[0] for score in segment.scores[1:4]],
            "links": aligner.align([TEXT], ["Eulen jagen Mäuse."], method="head", output="soft")[0].matrix[0].tolist(),
        }


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*")), ids=lambda folder: folder.name)
def test_a_released_format_still_opens(folder):
    expected = json.loads((folder / "expected.json").read_text())
    assert outputs_of(folder) == {name: pytest.approx(values, abs=1e-3) for name, values in expected.items()}

    translate = pipeline("translation", model=str(folder))
    assert len(translate.model.state_dict()) == len(load_file(folder / "model.safetensors"))
    assert "alignment" in translate(TEXT, num_segments=2, return_alignment=True)[0]

    added = abreast.RecoverSATForTranslation.from_pretrained(folder, addon=folder / "segments.safetensors")
    torch.testing.assert_close(added.state_dict(), translate.model.state_dict())
    added = abreast.DTNForMultiDomainTranslation.from_pretrained(folder)
    added.load_domain(folder / "domain-law.safetensors", "again")
    torch.testing.assert_close(added.domains[1].state_dict(), added.domains[0].state_dict())
