"""What every trainer promises, where the stock Trainer has traps."""

import copy
import os
import sys

import numpy as np
import pytest
import torch
from families import stock_model
from safetensors.torch import load_file
from toy import END, LETTERS, QUIET, letter_rows, letter_tokenizer, run_on_two_processes
from transformers import TrainerCallback

import abreast

# Plain descent, so that a wrongly scaled gradient shows.
DESCENT = {"optim": "sgd", "learning_rate": 0.01, "max_grad_norm": 0, "warmup_steps": 0, "max_steps": 3}
SEGMENTS = {"rank": 4, "max_segments": 4, "softmax_size": 6}
PAPER = {"adversary_weight": 0.1, "specific_weight": 1.0, "general_share": 0.3}
KINDS = {
    "anchored segments": ("RecoverSAT", SEGMENTS),
    "paper's segments": ("RecoverSAT", SEGMENTS | {"recipe": "paper"}),
    "domains": ("DTN", PAPER),
    "alternating domains": ("DTN", PAPER | {"phase_steps": 1}),
    "frozen domains": (
        "DTN",
        {"train_base": False, "activation_checkpointing": True, "domain_rate": 300, "muon": False},
    ),
    "head": ("Alignment", {"kind": "head", "engine": "torch"}),
    "joint alignment": ("Alignment", {"kind": "joint", "engine": "torch"}),
}
WITH_SEVERAL_LOSSES = ["anchored segments", "domains", "joint alignment"]
ROWS = [row | {"domain": "law" if row["source"][0] in LETTERS[:4] else "it"} for row in letter_rows(48)]


def make_trainer(kind, folder, options=None, **overrides):
    method, settings = KINDS[kind]
    model = abreast.AbreastForTranslation.from_stock(stock_model("t5", dropout_rate=0.0))
    options, rows = dict(options or {}), ROWS
    if kind == "domains":
        options["teachers"] = dict.fromkeys(["law", "it"], copy.deepcopy(model))
    if kind == "head":
        options["head"] = abreast.AlignmentHead.for_translator(model, dropout=0.0)
    arguments = QUIET | settings | {"per_device_train_batch_size": 8} | overrides
    args = getattr(abreast, f"{method}TrainingArguments")(str(folder), **arguments)
    return getattr(abreast, f"{method}Trainer")(model, args, None, rows, None, letter_tokenizer(), **options)


def trained_weights(kind, folder, **overrides):
    trainer = make_trainer(kind, folder, **DESCENT | overrides)
    before = copy.deepcopy(trainer.model.state_dict())
    trainer.train()
    after = trainer.model.state_dict()
    assert max((after[name].float() - before[name].float()).abs().max() for name in before) > 1e-4
    return after


@pytest.mark.parametrize("kind", KINDS)
def test_accumulation_gives_the_same_update(kind, tmp_path):
    parts = trained_weights(kind, tmp_path, per_device_train_batch_size=2, gradient_accumulation_steps=4)
    torch.testing.assert_close(parts, trained_weights(kind, tmp_path), atol=1e-5, rtol=1e-4)


@pytest.fixture(scope="module")
def from_two_processes(tmp_path_factory):
    run_on_two_processes(__file__, folder := tmp_path_factory.mktemp("two"))
    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_two_processes_equal_one(kind, from_two_processes, tmp_path):
    saved = load_file(from_two_processes / kind / "model.safetensors")
    torch.testing.assert_close(saved, trained_weights(kind, tmp_path), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("kind", WITH_SEVERAL_LOSSES)
def test_label_smoothing_keeps_the_other_losses(kind, tmp_path):
    @torch.no_grad()
    def losses(smoothing):
        trainer = make_trainer(kind, tmp_path, label_smoothing_factor=smoothing)
        batch = trainer.data_collator([trainer.train_dataset[row] for row in range(8)])
        total, parts = trainer.compute_loss(trainer.model.train(), batch, return_outputs=True)
        assert total * trainer.count_items(batch) == pytest.approx(sum(parts.values()).item(), rel=1e-5)
        return {name: part.item() for name, part in parts.items()}

    plain, smooth = losses(0.0), losses(0.2)
    assert plain.pop("translation") != smooth.pop("translation")
    assert plain == smooth and plain and all(plain.values())


@pytest.mark.parametrize("kind", WITH_SEVERAL_LOSSES)
def test_evaluation_never_sees_the_reference_nor_stops_at_20_tokens(kind, tmp_path):
    seen = []
    options = {"compute_metrics": lambda result: seen.append(result.predictions) or {}}
    trainer = make_trainer(kind, tmp_path, options, predict_with_generate=True, per_device_eval_batch_size=2)
    generation = trainer.model.generation_config
    generation.suppress_tokens = [END]
    trainer.model.config.num_segments = 3 if trainer.model.segments else 1
    assert np.isfinite(trainer.evaluate(ROWS[:5])["eval_loss"])
    trainer.evaluate([row | {"target": "M", "links": [(0, 0)]} for row in ROWS[:5]])
    assert (seen[0] == seen[1]).all() and seen[0].min() >= 0 and seen[0].shape[1] > 25
    assert generation.max_length is None


@pytest.mark.parametrize("kind", KINDS)
def test_a_killed_run_resumes_to_the_same_weights(kind, tmp_path):
    class Kill(TrainerCallback):
        def on_step_begin(self, args, state, control, **kwargs):
            if state.global_step == 8:
                raise KeyboardInterrupt

    settings = {"max_steps": 13, "save_strategy": "steps", "save_steps": 7}
    whole = make_trainer(kind, tmp_path / "whole", **settings)
    whole.train()
    with pytest.raises(KeyboardInterrupt):
        make_trainer(kind, tmp_path / "killed", {"callbacks": [Kill]}, **settings).train()
    resumed = make_trainer(kind, tmp_path / "killed", **settings)
    resumed.train(resume_from_checkpoint=True)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(("has_bf16", "auto_bf16"), [(True, True), (True, False), (False, True)])
def test_only_bfloat16_limits_the_kernel_caches_and_a_users_limit_stands(has_bf16, auto_bf16, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_bf16)
    monkeypatch.setattr(os, "environ", {"LRU_CACHE_CAPACITY": "100"})
    abreast.DTNTrainingArguments(tmp_path, auto_bf16=auto_bf16, use_cpu=True)
    assert os.environ.get("ONEDNN_PRIMITIVE_CACHE_CAPACITY") == ("16" if has_bf16 and auto_bf16 else None)
    assert os.environ["LRU_CACHE_CAPACITY"] == "100"


if __name__ == "__main__":
    for kind in KINDS:
        on_two = make_trainer(kind, f"{sys.argv[1]}/{kind}", **DESCENT, per_device_train_batch_size=4)
        assert on_two.args.world_size == 2
        on_two.train()
        on_two.save_model()
    on_two.accelerator.end_training()  # Without it, Gloo now and then aborts a process as Python exits.
