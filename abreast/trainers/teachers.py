"""What each domain's teacher says of its rows. It is worked out before training, one teacher in memory at a time."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset
from transformers import PreTrainedModel

from .. import processes
from ..engine.batching import run_batches, share_cores
from ..engine.inference import Backends, as_core, load_model
from ..files.columns import same_name
from ..modeling import relations
from ..modeling.backend import Backend, TorchBackend, pad
from ..modeling.batches import make_batches
from ..modeling.decoding import Decoding
from ..modeling.domain_choice import DomainChoice
from ..modeling.domains import GENERAL
from ..modeling.model import AbreastForTranslation
from ..modeling.network import Queries
from ..modeling.search import search
from ..modeling.search_settings import SearchSettings
from ..tokenization.languages import LanguagePair

type Teacher = PreTrainedModel | str | Path

TAUGHT_TOKENS = 8  # A teacher's likeliest few hold nearly all its probability.
_BATCH_SIZE = 8  # A batch's logits over the whole vocabulary are held at once.


def match_teachers(teachers: Mapping[str, Teacher], names: Sequence[str]) -> dict[str, Teacher]:
    """The teachers, under the spelling that `names` has. A domain may go without one."""
    known = {same_name(name): name for name in names}
    for name in teachers:
        if same_name(name) not in known:
            raise ValueError(f"There is a teacher for {name!r}, and the data's domains are: {', '.join(names)}.")
    return {known[same_name(name)]: teacher for name, teacher in teachers.items()}


def _open(teacher: Teacher, student: AbreastForTranslation, name: str) -> AbreastForTranslation:
    model = load_model(teacher).to(student.device) if isinstance(teacher, str | Path) else as_core(teacher)
    sizes = student.config.vocab_size, student.config.output_size
    if not isinstance(model, AbreastForTranslation) or (model.config.vocab_size, model.config.output_size) != sizes:
        raise ValueError(f"The teacher of {name!r} must be of a supported family, with the student's vocabulary.")
    return model.eval()


class _Lesson:
    """One teacher, as a function from rows to their `labels`, `taught_tokens` and `taught_shares`."""

    def __init__(self, backend: Backend, domain: int, settings: SearchSettings, distillation: str) -> None:
        self.backend, self.domain, self.settings, self.distillation = backend, domain, settings, distillation

    def __call__(self, sources: list[list[int]], labels: list[list[int]], tail: Sequence[int]) -> list[dict[str, Any]]:
        if self.distillation != "word":
            found = search(self.backend, sources, self.settings, [self.domain] * len(sources))
            lead = len(self.settings.start) - 1
            # A translation that does not end would teach loops.
            labels = [
                own if best.capped or not best.tokens else [*own[:lead], *best.tokens, *tail]
                for own, (best, *_) in zip(labels, found, strict=True)
            ]
        if self.distillation == "sequence":
            return [{"labels": own} for own in labels]
        shares, tokens = self._likeliest(sources, labels)
        return [
            {"labels": own, "taught_tokens": ids[: len(own)].ravel(), "taught_shares": weights[: len(own)].ravel()}
            for own, ids, weights in zip(labels, tokens, shares, strict=True)
        ]

    def _likeliest(self, sources: list[list[int]], labels: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
        backend, start = self.backend, self.settings.start[:1]
        encoded = backend.encode(sources, [self.domain] * len(sources))
        decoding = Decoding(backend, sources, SearchSettings(start, self.settings.ends), encoded)
        tokens, _ = pad([[*start, *own[:-1]] for own in labels], backend.config.pad_token_id)
        queries = Queries(tokens, *relations.left_to_right(backend.config, encoded.mask, tokens.shape[1]))
        scores, likeliest = decoding.choose(decoding.advance(queries), TAUGHT_TOKENS)
        shares = np.exp(scores)
        return shares / shares.sum(-1, keepdims=True), likeliest


def teach(
    student: AbreastForTranslation,
    languages: LanguagePair | None,
    dataset: Dataset,
    teachers: Mapping[str, Teacher],
    distillation: str,
) -> Dataset:
    """At sequence level the labels become the teacher's. At word level each label gains its likeliest tokens."""
    sources, labels, domains = (dataset[name][:] for name in ("input_ids", "labels", "domain"))
    taught: dict[int, dict[str, Any]] = {}
    for name, teacher in teachers.items():
        rows = [row for row, domain in enumerate(domains) if domain == name]
        pairs = [(sources[row], labels[row]) for row in rows]
        answers = processes.spread(partial(_ask, _open(teacher, student, name), name, languages, distillation), pairs)
        taught.update(zip(rows, answers, strict=True))
    columns = {"labels": pa.array([taught.get(row, {}).get("labels", own) for row, own in enumerate(labels)])}
    if distillation != "sequence":
        for column, kind in (("taught_tokens", pa.int32()), ("taught_shares", pa.float32())):
            values = [taught.get(row, {}).get(column, []) for row in range(len(labels))]
            columns[column] = pa.array(values, pa.list_(kind))
    return Dataset(pa.table({"input_ids": sources, "domain": domains} | columns))


def _ask(
    teacher: AbreastForTranslation,
    name: str,
    languages: LanguagePair | None,
    distillation: str,
    pairs: list[tuple[list[int], list[int]]],
) -> list[dict[str, Any]]:
    sources, labels = zip(*pairs, strict=True)
    ends = (teacher.config.eos_token_id,)
    start = languages.start if languages else SearchSettings.from_generation_config(teacher.generation_config).start
    batches = make_batches([max(map(len, pair)) for pair in pairs], _BATCH_SIZE)
    backend, workers = share_cores(Backends(teacher).get(languages) if languages else TorchBackend(teacher), batches)
    own = DomainChoice(teacher)
    lesson = _Lesson(backend, own.index(name) if name in own else GENERAL, SearchSettings(start, ends), distillation)
    tail = languages.target_tail if languages else ends

    def work(batch: list[int]) -> list[dict[str, Any]]:
        return lesson([sources[i] for i in batch], [labels[i] for i in batch], tail)

    return run_batches(work, batches, workers, description=f"Asking the teacher of {name}")
