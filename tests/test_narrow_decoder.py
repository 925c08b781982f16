"""The narrow decoder: how it is cut from the whole one, trained, chosen and saved."""

import pytest
import torch
from families import CONFIGS
from test_recoversat_trainer import share_right
from test_segments import batch_for, segmented_model
from toy import quiet_arguments, toy_model, toy_pairs
from transformers import AutoModelForSeq2SeqLM

import abreast
from abreast.modeling.layers import Attention, Block
from abreast.modeling.segments_setup import is_narrow_weight


def trainer_for(model, folder, pairs=None, **overrides):
    recipe = "anchored" if model.config.segments["anchors"] else "paper"
    settings = {"recipe": recipe, "max_segments": 5, "rank": 4, "narrow_from": 3} | overrides
    return abreast.RecoverSATTrainer(model, quiet_arguments(folder, **settings), None, pairs or toy_pairs(40))


def scores_of(model, num_segments):
    exactly = {"num_segments": num_segments, "first_tokens": [None] * num_segments}
    result = model.generate(**batch_for(model, lengths=(9, 21)), **exactly, return_segments=True)
    return [score for segments in result.segments for segment in segments for score in segment.scores[:4]]


@torch.no_grad()
def silence_half(model):
    """Leaves each block of the decoder only a random half of its heads or units."""
    for block in model.decoder.modules():
        if isinstance(block, Block):
            units = block.heads if isinstance(block, Attention) else block.output.in_features
            silent = torch.randperm(units)[: units // 2]
            for matrix in (block.output.weight, block.output.segment_update.down):
                matrix.view(len(matrix), units, -1)[:, silent] = 0


@pytest.mark.parametrize(("family", "anchors"), [*((family, True) for family in CONFIGS), ("t5", False)])
def test_nothing_is_lost_where_half_the_decoder_does_nothing(family, anchors, tmp_path):
    model = segmented_model(family, anchors)
    silence_half(model)
    whole = scores_of(model, 3)
    trainer_for(model, tmp_path)
    assert scores_of(model, 3) == pytest.approx(whole, abs=2e-3)


def test_only_it_learns_and_only_its_k_change(tmp_path):
    model = segmented_model()
    below, above = scores_of(model, 2), scores_of(model, 3)
    trainer = trainer_for(model, tmp_path, max_steps=3, warmup_steps=0)
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    trainer.train()
    changed = {name for name, weight in model.state_dict().items() if not torch.equal(before[name], weight)}
    assert changed == set(filter(is_narrow_weight, before))
    assert scores_of(model.eval(), 2) == below and scores_of(model, 3) != above

    learned = scores_of(model, 3)
    assert scores_of(trainer_for(model, tmp_path).model, 3) == learned  # A second run goes on from the first.


def test_a_sentence_with_few_segments_or_many_tokens_keeps_the_whole_decoder(tmp_path):
    model = segmented_model(anchors=False)
    options = batch_for(model, lengths=(6, 21, 110)) | {"num_segments": 5, "guard": False, "return_segments": True}
    before = model.generate(**options).segments
    after = trainer_for(model, tmp_path).model.generate(**options).segments
    assert [*map(len, before)] == [2, 5, 5]
    openings = [[[segment.scores[0] for segment in row] for row in rows] for rows in (before, after)]
    assert [new == pytest.approx(old, abs=1e-4) for old, new in zip(*openings, strict=True)] == [True, False, True]


def test_it_learns_a_toy_task(tmp_path):
    model, pairs = toy_model(), toy_pairs(3000)
    settings = {"max_segments": 2, "learning_rate": 5e-3, "per_device_train_batch_size": 16}
    for stage in ({"max_steps": 300}, {"max_steps": 150, "narrow_from": 2}):
        abreast.RecoverSATTrainer(model, quiet_arguments(tmp_path, **settings | stage), None, pairs).train()
    model.eval().config.segments["cut_price"] = 1.0
    model.decoder.layers[0].register_forward_pre_hook(lambda *_: pytest.fail("The whole decoder ran."))
    assert share_right(model, toy_pairs(50, seed=1), num_segments=2, guard=False) >= 0.8


def test_it_is_saved_with_the_model_and_in_the_addon(tmp_path):
    model = trainer_for(segmented_model("mbart"), tmp_path).model
    model.save_pretrained(tmp_path / "whole")
    assert scores_of(AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "whole"), 3) == scores_of(model, 3)
    model.save_addon(tmp_path / "segments.safetensors")
    segmented_model("mbart").save_pretrained(tmp_path / "base")
    added = abreast.RecoverSATForTranslation.from_pretrained(tmp_path / "base", addon=tmp_path / "segments.safetensors")
    assert scores_of(added, 3) == scores_of(model, 3)


def test_training_the_segments_again_drops_it(tmp_path):
    model = segmented_model()
    whole = scores_of(model, 3)
    trainer_for(model, tmp_path)
    trainer_for(model, tmp_path, narrow_from=None)
    assert scores_of(model, 3) == whole and not any(map(is_narrow_weight, model.state_dict()))


def test_bad_input(tmp_path):
    with pytest.raises(ValueError, match="Train those first"):
        abreast.RecoverSATTrainer(toy_model(), quiet_arguments(tmp_path, narrow_from=2), None, toy_pairs(4))
    for wrong in ({"recipe": "paper"}, {"narrow_from": 6, "max_segments": 10}):
        with pytest.raises(ValueError, match="Train those first"):
            trainer_for(segmented_model(), tmp_path, **wrong)
    with pytest.raises(ValueError, match="between 2 and max_segments"):
        quiet_arguments(tmp_path, narrow_from=1)
    with pytest.raises(ValueError, match="cannot go with train_base"):
        quiet_arguments(tmp_path, narrow_from=2, train_base=True)
