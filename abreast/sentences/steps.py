"""How sentences were written: step by step for one, and in figures for many."""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from statistics import fmean

from ..engine.batching import run_batches
from ..modeling.batches import make_batches
from ..modeling.decoding import Hypothesis, Segment
from ..modeling.guard import KEPT, REDONE, REPAIRED
from ..modeling.search import search
from ..tokenization.languages import TOKENIZER_LOCK, LanguagePair
from .translator import SentenceTranslator

_COLUMN = 22


def trace(
    translate: SentenceTranslator, sentences: Sequence[str], domains: Sequence[str | None] | None = None
) -> list[Hypothesis]:
    """Each sentence's best hypothesis as the search gives it, with its segments."""
    backends, pair, limit = translate.translator.backends, translate.pair, translate.max_source_tokens
    if backends is None:
        raise ValueError(f"The model type {translate.translator.model.config.model_type!r} has no segments.")
    if (longest := max(map(len, pair.pieces(sentences)), default=0)) > limit:
        raise ValueError(f"A sentence has {longest} tokens, and this model's limit is {limit}.")
    sources, backend = pair.encode_sources(sentences), backends.get(pair, translate.settings)
    indices = translate.domain_indices(sentences, domains)

    def run(batch: list[int]) -> list[Hypothesis]:
        found = search(backend, [sources[i] for i in batch], translate.settings, [indices[i] for i in batch])
        return [best for best, *_ in found]

    return run_batches(run, make_batches([*map(len, sources)], translate.batch_size))


def count_steps(hypothesis: Hypothesis) -> int:
    """Decoder steps, those of a rejected attempt included."""
    in_segments = max((len(segment.scores) for segment in hypothesis.segments or ()), default=0)
    return in_segments + (len(hypothesis.tokens) + 1 if hypothesis.guard in (REDONE, KEPT) or not in_segments else 0)


def summarize(hypotheses: Sequence[Hypothesis]) -> dict[str, float]:
    """The mean `steps` and `segments` of a sentence, and the percentage that the guard `repaired` or had `redone`."""
    means = {
        "steps": fmean(map(count_steps, hypotheses)),
        "segments": fmean(len(hypothesis.segments) if hypothesis.segments else 1 for hypothesis in hypotheses),
    }
    outcomes = {REPAIRED: (REPAIRED,), REDONE: (REDONE, KEPT)}
    return means | {name: 100 * fmean(one.guard in kinds for one in hypotheses) for name, kinds in outcomes.items()}


def draw(pair: LanguagePair, sentence: str, hypothesis: Hypothesis) -> str:
    """A table with a column for each segment, headed by its span of the source, and a row for each step."""
    [source] = pair.encode_sources([sentence])
    whole = len(pair.source_lead), len(source) - len(pair.source_tail)
    segments = hypothesis.segments or [Segment(hypothesis.tokens, [], whole, capped=hypothesis.capped)]
    heads, columns = [], []
    for number, segment in enumerate(segments, 1):
        with TOKENIZER_LOCK:
            pieces = pair.tokenizer.convert_ids_to_tokens(segment.tokens)
            span = pair.tokenizer.decode(source[slice(*segment.span)]) if segment.span else f"segment {number}"
        heads.append(textwrap.wrap(span, _COLUMN))
        columns.append([*pieces, "[cut off]" if segment.capped else "[delete]" if segment.deleted else "[end]"])
    widths = [max(map(len, head + column)) for head, column in zip(heads, columns, strict=True)]

    def line(label: object, cells: Sequence[str]) -> str:
        return " | ".join([f"{label:>4}", *map(str.ljust, cells, widths, strict=True)]).rstrip()

    lines = [line("", cells) for cells in zip_longest(*heads, fillvalue="")]
    lines.append(line("step", ["-" * width for width in widths]))
    lines += [line(step, cells) for step, cells in enumerate(zip_longest(*columns, fillvalue=""), 1)]
    notes = {REPAIRED: "The guard removed a doubled phrase:", REDONE: "The guard had it redone left to right:"}
    if hypothesis.guard in notes:
        lines.append(notes[hypothesis.guard])
    return "\n".join([*lines, pair.decode(hypothesis.tokens)])
