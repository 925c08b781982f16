"""DTNTrainer and `abreast train dtn`. In the toy task, the domain decides which target token a source token becomes."""

import copy
import json
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from datasets import ClassLabel, Dataset
from families import padded, stock_model
from safetensors.torch import load_file
from small_tokenizers import SENTENCES, save_small_base
from toy import END, FIRST, QUIET, WORDS, toy_model, toy_pairs
from transformers import pipeline

import abreast
from abreast.trainers.domain_sampler import DomainSampler
from abreast_launcher import main

DTN = abreast.DTNForMultiDomainTranslation
SHIFTS = {"law": 0, "it": 3, "chat": 7}
CLASSIFIERS = {"adversary_weight": 0.1, "specific_weight": 1.0}


def domain_pairs(count, names=("law", "it"), seed=0):
    def shifted(pair, name):
        labels = [FIRST + WORDS + (token - FIRST + SHIFTS[name]) % WORDS for token in pair["input_ids"][:-1]]
        return {"input_ids": pair["input_ids"], "labels": [*labels, END], "domain": name}

    return [shifted(pair, names[row % len(names)]) for row, pair in enumerate(toy_pairs(count, seed))]


def make_trainer(model, folder, rows, teachers=None, held_out=None, **settings):
    args = abreast.DTNTrainingArguments(str(folder), **QUIET | {"per_device_train_batch_size": 16} | settings)
    return abreast.DTNTrainer(model, args, None, rows, held_out, teachers=teachers)


def share_right(model, pairs, **options):
    options.setdefault("domain", [pair["domain"] for pair in pairs])
    rows = model.eval().generate(**padded([pair["input_ids"] for pair in pairs], 0), max_new_tokens=20, **options)
    return np.mean([[t for t in row if t] == pair["labels"] for row, pair in zip(rows.tolist(), pairs, strict=True)])


def changed_parts(model, train):
    before = copy.deepcopy(model.state_dict())
    train()
    names = [name for name, weight in model.state_dict().items() if not torch.equal(weight, before[name])]
    return {".".join(name.split(".")[: 1 + name.startswith("domain")]) for name in names}


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    settings = CLASSIFIERS | {"max_steps": 400, "learning_rate": 5e-3, "logging_strategy": "steps"}
    model, held_out = DTN(toy_model().config), domain_pairs(40, seed=1)
    trainer = make_trainer(model, tmp_path_factory.mktemp("dtn"), domain_pairs(3000), None, held_out, **settings)
    trainer.train()
    return trainer


def test_a_tiny_model_learns_a_task_whose_answer_depends_on_the_domain(learned):
    held_out = domain_pairs(40, seed=1)
    assert learned.model.config.domains == ["law", "it"]
    assert share_right(learned.model, held_out) >= 0.9
    assert share_right(learned.model, held_out, domain=["it", "law"] * 20) == 0


def test_the_logs_have_each_loss_accuracy_and_bleu(learned):
    last = [entry for entry in learned.state.log_history if "loss" in entry][-1]
    assert {f"{name}_loss" for name in ("translation", "adversary", "specific", "entropy")} <= last.keys()
    assert last["specific_accuracy"] > 0.95 and 0 <= last["adversary_accuracy"] <= 1
    figures = learned.evaluate()
    assert min(figures["eval_bleu_law"], figures["eval_bleu_it"], figures["eval_bleu"]) > 85
    assert figures["eval_adversary_accuracy"] < 0.8 < figures["eval_specific_accuracy"]


def test_the_evaluation_loss_leaves_out_the_classifiers(learned, tmp_path):
    plain = make_trainer(copy.deepcopy(learned.model), tmp_path, None, held_out=domain_pairs(40, seed=1))
    assert learned.evaluate()["eval_loss"] == pytest.approx(plain.evaluate()["eval_loss"])


def test_a_domain_added_later_learns_and_leaves_the_others_unchanged(learned, tmp_path):
    model = copy.deepcopy(learned.model)
    model.add_domain("chat")
    trainer = make_trainer(model, tmp_path, domain_pairs(2000, ["chat"]), max_steps=250, learning_rate=1e-2)
    assert changed_parts(model, trainer.train) == {"domains.2"}
    assert share_right(model, domain_pairs(40, ["chat"], seed=1)) >= 0.8


def test_muon_moves_a_domain_along_more_directions_than_adam(tmp_path):
    def directions(muon):
        model = DTN.from_stock(stock_model("t5"))
        make_trainer(model, tmp_path, domain_pairs(16, ["law"]), muon=muon, max_steps=1, warmup_steps=0).train()
        lengths = torch.linalg.svdvals(model.domains[0].adapter.output.weight)
        return lengths.sum() / lengths[0]

    assert directions(True) > 2 * directions(False)


def test_each_phase_changes_only_its_own_parameters(tmp_path):
    model = DTN.from_stock(stock_model("t5"))
    settings = CLASSIFIERS | {"phase_steps": 2, "weight_decay": 0.1}
    trainer = make_trainer(model, tmp_path, domain_pairs(16), **settings)
    optimizer, batch = trainer.create_optimizer(), trainer.data_collator(domain_pairs(16))

    def step():
        optimizer.zero_grad()
        trainer.compute_loss(model.train(), batch).backward()
        optimizer.step()

    translator = {"encoder", "decoder", "domains.0", "domains.1", "domain_classifiers.specific"}
    for trainer.state.global_step in range(6):
        is_adversary = trainer.state.global_step in (2, 3)
        assert changed_parts(model, step) == ({"domain_classifiers.adversary"} if is_adversary else translator)


def test_within_one_step_each_phase_reaches_only_its_own_parameters(tmp_path):
    model = DTN.from_stock(stock_model("t5"))
    trainer = make_trainer(model, tmp_path, domain_pairs(16), **CLASSIFIERS)
    losses = trainer.summed_losses(model.train(), trainer.data_collator(domain_pairs(16)))

    def reached(loss):
        model.zero_grad()
        loss.backward(retain_graph=True)
        return {
            name.split(".")[1] if "classifiers" in name else name.split(".")[0]
            for name, weight in model.named_parameters()
            if weight.grad is not None
        }

    assert reached(losses["adversary"]) == {"adversary"}
    assert reached(losses["entropy"]) == {"encoder"}
    assert reached(losses["specific"]) == {"encoder", "domains", "specific"}


@pytest.mark.parametrize("distillation", ["word", "sequence", "both"])
def test_distillation_pulls_the_student_toward_the_right_teacher(distillation, learned, tmp_path):
    """Each teacher writes the other domain's answers, so the student must go against its labels."""
    teachers = {name: copy.deepcopy(learned.model) for name in ("law", "it")}
    for teacher in teachers.values():
        teacher.config.domains = ["it", "law"]
    student = copy.deepcopy(learned.model)
    settings = {"distillation": distillation, "distillation_weight": 1.0, "max_steps": 180, "learning_rate": 5e-3}
    trainer = make_trainer(student, tmp_path, domain_pairs(600), teachers, **settings)
    trainer.train()
    trainer.save_model()
    held_out = domain_pairs(40, seed=1)
    sources = padded([pair["input_ids"] for pair in held_out], 0)
    first = student.eval().generate(**sources, domain=["it", "law"] * 20, max_new_tokens=1)[:, 1]
    assert np.mean(first.numpy() == [pair["labels"][0] for pair in held_out]) >= 0.9
    assert share_right(student, held_out) < 0.1
    assert load_file(tmp_path / "model.safetensors").keys() == student.state_dict().keys()


@pytest.mark.parametrize("seed", range(3))
def test_domains_are_drawn_by_their_share_to_a_power(seed):
    domains = ["large"] * 900 + ["small"] * 100
    lengths = np.random.default_rng(seed).integers(1, 40, (1000, 2))
    sampler = DomainSampler(domains, 0.7, lengths, 8, seed)
    first = [*sampler]
    assert first == [*sampler] and len(first) == len(sampler)
    assert sum(row >= 900 for row in first) == round(1000 * 100**0.7 / (100**0.7 + 900**0.7))
    assert max(Counter(row for row in first if row < 900).values()) == 1
    sampler.set_epoch(1)
    assert {*first, *sampler} == set(range(1000))


def test_a_small_corpus_trains_the_whole_softmax_and_an_untrained_domain_freezes_nothing(tmp_path):
    model = DTN.from_stock(stock_model("t5"))
    for name in SHIFTS:
        model.add_domain(name)
    trainer = make_trainer(model, tmp_path, domain_pairs(4) * 100)
    assert trainer.common is None and not trainer.frozen


def test_names_and_bad_rows(tmp_path):
    def names(rows, **settings):
        return make_trainer(DTN.from_stock(stock_model("t5")), tmp_path, rows, **settings).model.config.domains

    rows = domain_pairs(4)
    assert names([*rows, rows[0] | {"domain": " LAW "}]) == ["law", "it"]
    assert names(Dataset.from_list(rows).cast_column("domain", ClassLabel(names=["it", "law"]))) == ["law", "it"]
    with pytest.raises(ValueError, match="Row 5: no .domain"):
        names([*rows, rows[0] | {"domain": None}])
    with pytest.raises(ValueError, match="teacher for 'lwa'.*law, it"):
        names(rows, teachers={"lwa": "never-opened"})
    with pytest.raises(ValueError, match="vocabulary"):
        names(rows, teachers={"law": toy_model()})
    with pytest.raises(ValueError, match="Unknown domain 'chat'.*law, it"):
        names(rows, held_out=domain_pairs(2, ["chat"]))
    with pytest.raises(ValueError, match="train-base"):
        names(rows, train_base=False, adversary_weight=0.1)


def write_corpus(path, names):
    rows = [
        {"translation": {"en": SENTENCES[i % 2], "de": SENTENCES[2 + i % 2]}, "domain": name}
        for i, name in enumerate(names)
    ]
    rows.append({"translation": {"en": "No translation.", "de": ""}, "domain": names[0]})
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def run(*flags):
    return main([*map(str, flags), "--src-lang", "en", "--tgt-lang", "de"])


@pytest.mark.parametrize("family", ["t5", "mbart"])
def test_the_command_trains_teachers_then_domains_and_adds_one_later(family, tmp_path, capsys, caplog):
    base = save_small_base(family, tmp_path / "base")
    corpus, out = write_corpus(tmp_path / "pairs.jsonl", ["law", "it/help"] * 3), tmp_path / "out"
    teachers = ["--train-teachers", "--teachers", f"LAW={base}", "--distillation", "both"]
    flags = ["--model", base, "--train-file", corpus, "--eval-file", corpus, "--output-dir", out, *teachers]
    assert run("train", "dtn", *flags) == 0
    assert "Left out 1 of 7 pairs" in caplog.text and capsys.readouterr().err.count("Training the teacher") == 1
    assert {"eval_bleu_law", "eval_bleu_it/help"} <= json.loads((out / "eval_results.json").read_text()).keys()
    assert "law, it/help" in (out / "README.md").read_text()

    later, chat = tmp_path / "later", write_corpus(tmp_path / "chat.jsonl", ["../chat"] * 4)
    assert run("train", "dtn", "--model", out, "--train-file", chat, "--output-dir", later) == 0
    [addon] = later.glob("domain-*.safetensors")
    torch.testing.assert_close(
        DTN.from_pretrained(out, addons=[addon]).state_dict(), load_file(later / "model.safetensors")
    )
    options = {"domain": ["law", "it/help", None], "engine": "torch", "return_scores": True, "max_new_tokens": 6}
    before, after = (
        pipeline("translation", model=str(folder), **options)([SENTENCES[0]] * 3) for folder in (out, later)
    )
    assert before == after


def test_the_commands_that_use_domains(tmp_path, capsys):
    corpus, out = write_corpus(tmp_path / "pairs.jsonl", ["law", "it"] * 3), tmp_path / "out"
    base = save_small_base("t5", tmp_path / "base")
    assert run("train", "dtn", "--model", base, "--train-file", corpus, "--output-dir", out) == 0
    model = "--model", out, "--engine", "torch"
    capsys.readouterr()
    assert run("translate", corpus, *model, "--domain", "auto") == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [row["chosen_domain"] for row in rows[:2]] == ["law", "it"]
    assert run("evaluate", corpus, *model, "--json") == 0
    assert [*json.loads(capsys.readouterr().out)] == ["K=1", "K=1 law", "K=1 it"]
    assert run("domains", corpus, *model, "--output-dir", tmp_path) == 0
    assert "(general)" in capsys.readouterr().out
    assert all(len(ElementTree.parse(tmp_path / name).getroot()) > 10 for name in ("bleu.svg", "states.svg"))
    assert run("translate", corpus, *model, "--domain", "medcal") == 1
    assert "law, it" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", '{"en": "a", "de": "b", "domain": "x"}\n\n{"en": "a", "de": "b"}\n', "line 3: no"),
        ("a.csv", "Title\r\nEN;DE;Domain\r\na;b;x\r\n;;\r\na;b; \r\n", "line 5: no"),
    ],
)
def test_a_row_without_a_domain_names_its_line(name, content, cause, tmp_path, capsys):
    (tmp_path / name).write_text(content)
    assert (
        run("train", "dtn", "--model", "unused", "--train-file", tmp_path / name, "--output-dir", tmp_path / "o") == 1
    )
    assert cause in capsys.readouterr().err
