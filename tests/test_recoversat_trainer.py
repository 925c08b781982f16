"""RecoverSATTrainer learns, and avoids the stock Trainer's traps."""

import subprocess
import sys

import pytest
import torch
from families import padded, stock_model
from safetensors.torch import load_file
from toy import END, quiet_arguments, toy_model, toy_pairs
from transformers import Seq2SeqTrainingArguments, TrainerCallback

import abreast
from abreast.modeling.segments_setup import is_segment_weight

# Plain descent, so that a wrongly scaled gradient shows.
DESCENT = {"optim": "sgd", "learning_rate": 0.01, "max_grad_norm": 0, "warmup_steps": 0, "max_steps": 3}


def frozen_trainer(folder, pairs=None, options=None, **overrides):
    model = abreast.RecoverSATForTranslation.from_stock(stock_model("t5"))
    settings = {"rank": 4, "max_segments": 4, "softmax_size": 6, "per_device_train_batch_size": 8} | overrides
    return abreast.RecoverSATTrainer(
        model, quiet_arguments(folder, **settings), None, pairs or toy_pairs(40), **options or {}
    )


def trained_weights(folder, **overrides):
    trainer = frozen_trainer(folder, **DESCENT | overrides)
    trainer.train()
    return trainer.model.state_dict()


def share_right(model, pairs, **options):
    rows = model.generate(**padded([pair["input_ids"] for pair in pairs], 0), max_new_tokens=20, **options).tolist()
    return sum([t for t in row if t] == pair["labels"] for row, pair in zip(rows, pairs, strict=True)) / len(pairs)


@pytest.mark.parametrize(("recipe", "most"), [("anchored", 3), ("paper", 2)])
def test_a_tiny_model_learns_a_toy_task_and_deletes_a_forced_duplicate(recipe, most, tmp_path):
    model, held_out = toy_model(), toy_pairs(50, seed=1)
    settings = {"recipe": recipe, "max_segments": most, "repeat_probability": 0.5, "learning_rate": 5e-3}
    arguments = quiet_arguments(tmp_path, **settings, max_steps=400, per_device_train_batch_size=16)
    abreast.RecoverSATTrainer(model, arguments, train_dataset=toy_pairs(3000)).train()
    model.eval().config.segments["cut_price"] = 1.0
    assert share_right(model, held_out) >= 0.9
    for num_segments in range(2, most + 1):
        assert share_right(model, held_out, num_segments=num_segments, guard=False) >= 0.8

    recovered = 0
    for pair in held_out[:20]:
        twice, source = pair["labels"][:1] * 2, torch.tensor([pair["input_ids"]])
        result = model.generate(source, num_segments=2, first_tokens=twice, return_segments=True)
        recovered += result.segments[0][1].deleted and result.sequences[0, 1:].tolist() == pair["labels"]
    assert recovered >= 14


def test_a_frozen_base_stays_as_it_is_while_every_new_weight_learns(tmp_path):
    before = frozen_trainer(tmp_path).model.state_dict()
    after = trained_weights(tmp_path, optim="adamw_torch")
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == set(filter(is_segment_weight, before)) - {"segments.word_starts"}


@pytest.mark.parametrize("recipe", ["anchored", "paper"])
def test_accumulation_gives_the_same_update(recipe, tmp_path):
    whole = trained_weights(tmp_path, recipe=recipe)
    parts = trained_weights(tmp_path, recipe=recipe, per_device_train_batch_size=2, gradient_accumulation_steps=4)
    torch.testing.assert_close(parts, whole, atol=1e-5, rtol=1e-4)


def test_two_processes_equal_one(tmp_path):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    subprocess.run([*command, "--local-addr=127.0.0.1", __file__, str(tmp_path)], check=True, timeout=200)
    torch.testing.assert_close(
        load_file(tmp_path / "model.safetensors"), trained_weights(tmp_path), atol=1e-5, rtol=1e-4
    )


def test_label_smoothing_keeps_the_other_losses(tmp_path):
    def losses(**overrides):
        trainer = frozen_trainer(tmp_path, **overrides)
        total, parts = trainer.compute_loss(trainer.model, trainer.data_collator(toy_pairs(8)), return_outputs=True)
        assert total * sum(len(pair["labels"]) for pair in toy_pairs(8)) == pytest.approx(sum(parts.values()).item())
        return parts["translation"].item(), parts["cut"].item()

    with torch.no_grad():
        plain, smooth = losses(), losses(label_smoothing_factor=0.2)
        untaught = losses(label_smoothing_factor=0.2, distillation_weight=0)
    assert len({plain[0], smooth[0], untaught[0]}) == 3 and plain[1] == smooth[1] > 0


@pytest.mark.parametrize("num_segments", [1, 3])
def test_evaluation_never_sees_the_reference_nor_stops_at_20_tokens(num_segments, tmp_path):
    seen = []
    options = {"compute_metrics": lambda result: seen.append(result.predictions) or {}}
    trainer = frozen_trainer(tmp_path, None, options, predict_with_generate=True, per_device_eval_batch_size=2)
    generation = trainer.model.generation_config
    trainer.model.config.num_segments, generation.suppress_tokens = num_segments, [END]
    pairs = toy_pairs(5)
    assert trainer.evaluate(pairs)["eval_loss"] > 0
    trainer.evaluate([pair | {"labels": pair["labels"][-3:]} for pair in pairs])
    assert (seen[0] == seen[1]).all() and seen[0].min() >= 0 and seen[0].shape[1] > 25
    assert generation.max_length is None


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    class Kill(TrainerCallback):
        def on_step_begin(self, args, state, control, **kwargs):
            if state.global_step == 8:
                raise KeyboardInterrupt

    settings = {"max_steps": 12, "save_strategy": "steps", "save_steps": 7}
    whole = frozen_trainer(tmp_path / "whole", **settings)
    whole.train()
    with pytest.raises(KeyboardInterrupt):
        frozen_trainer(tmp_path / "killed", None, {"callbacks": [Kill]}, **settings).train()
    resumed = frozen_trainer(tmp_path / "killed", **settings)
    resumed.train(resume_from_checkpoint=True)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)


def test_random_splitting_is_annealed(tmp_path):
    trainer = frozen_trainer(tmp_path, recipe="paper")
    trainer.model.train()
    chances = []
    for trainer.state.global_step, trainer.state.max_steps in ((0, 10), (5, 10), (10, 10)):
        chances.append(trainer.splitter().random_chance)
    assert chances == [1, 0.5, 0]


def test_bad_input(tmp_path):
    with pytest.raises(ValueError, match="links"):
        frozen_trainer(tmp_path, [{"input_ids": [5, END], "labels": [6, END]}])
    with pytest.raises(ValueError, match="processing_class"):
        frozen_trainer(tmp_path, [{"source": "a", "target": "b"}])
    with pytest.raises(ValueError, match="Known: anchored, paper"):
        quiet_arguments(tmp_path, recipe="papyrus")
    with pytest.raises(ValueError, match="RecoverSATTrainingArguments"):
        abreast.RecoverSATTrainer(toy_model(), Seq2SeqTrainingArguments(str(tmp_path)))
    with pytest.raises(ValueError, match="not T5ForConditionalGeneration"):
        abreast.RecoverSATTrainer(stock_model("t5"))


if __name__ == "__main__":
    on_two = frozen_trainer(sys.argv[1], **DESCENT, per_device_train_batch_size=4)
    assert on_two.args.world_size == 2
    on_two.train()
    on_two.save_model()
