"""A multi-domain corpus as token ids, with one spelling of each domain's name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from datasets import Dataset

from ..files.columns import label_name, read_domain, same_name
from ..modeling.domain_choice import check_names
from .collator import PairCollator
from .teachers import TAUGHT_TOKENS


def domain_column(dataset: Iterable[Mapping[str, Any]], known: Sequence[str] = ()) -> list[str]:
    """Each row's domain, spelled as in `known`, or else as it first appears."""
    values: Iterable[Any] = (row.get("domain") for row in dataset)
    if isinstance(dataset, Dataset) and "domain" in dataset.column_names:
        values = map(partial(label_name, dataset.features["domain"]), dataset["domain"][:])
    spellings, column = {same_name(name): name for name in known}, []
    for number, value in enumerate(values, 1):
        try:
            name = read_domain(value)
        except ValueError as error:
            raise ValueError(f"Row {number}: {error}") from None
        column.append(spellings.setdefault(same_name(name), name))
    check_names([*spellings.values()])
    return column


@dataclass(frozen=True)
class TaughtCollator(PairCollator):
    """Also pads the teachers' tokens and their shares, to [batch, target, tokens]. Without a teacher, shares are 0."""

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        batch = super().__call__(examples)
        if "taught_tokens" in examples[0]:
            shape = *batch["labels"].shape, TAUGHT_TOKENS
            for column, kind in (("taught_tokens", np.int64), ("taught_shares", np.float32)):
                values = np.zeros((len(examples), shape[1] * shape[2]), kind)
                for row, example in zip(values, examples, strict=True):
                    row[: len(example[column])] = example[column]
                batch[column] = torch.from_numpy(values.reshape(shape))
        return batch
