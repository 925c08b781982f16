"""RecoverSATTrainer learns."""

import pytest
import torch
from families import padded, stock_model
from toy import END, quiet_arguments, toy_model, toy_pairs
from transformers import Seq2SeqTrainingArguments

import abreast
from abreast.modeling.segments_setup import is_segment_weight


def frozen_trainer(folder, pairs=None, options=None, **overrides):
    model = abreast.RecoverSATForTranslation.from_stock(stock_model("t5"))
    settings = {"rank": 4, "max_segments": 4, "softmax_size": 6, "per_device_train_batch_size": 8} | overrides
    return abreast.RecoverSATTrainer(
        model, quiet_arguments(folder, **settings), None, pairs or toy_pairs(40), **options or {}
    )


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
    trainer = frozen_trainer(tmp_path, max_steps=3, warmup_steps=0)
    trainer.train()
    after = trainer.model.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == set(filter(is_segment_weight, before)) - {"segments.word_starts"}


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
