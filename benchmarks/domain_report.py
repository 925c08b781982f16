"""The tables and pictures of docs/domains.md, from the models that `domain_runs` left in WORK.

    python -m benchmarks.domain_report CORPORA WORK [TABLE ...]

Translations go through the pipeline with its defaults, and are kept in WORK for the next call.
The tables `dev` and `systems` cover whichever runs are there.
"""

import json
from argparse import ArgumentParser
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU
from transformers import pipeline

from abreast.cli.domains import mean_states
from abreast.metrics.domain_pictures import bleu_grid, state_maps

from .domain_runs import DOMAINS, LANGUAGES, MODEL, load

RESAMPLES = 1000
UNTUNED = "untuned"
DTNS = ("dtn", "dtn-taught", "dtn-all")


def bleu_of(counts: np.ndarray) -> float:
    """From the summed `sentence_counts`."""
    counts = counts.tolist()
    return BLEU.compute_bleu(counts[2:6], counts[6:], *counts[:2], smooth_method="exp").score


def sentence_counts(texts: list[str], references: list[str]) -> np.ndarray:
    scores = map(
        BLEU(effective_order=True).sentence_score, texts, ([reference] for reference in references), strict=True
    )
    return np.array([[score.sys_len, score.ref_len, *score.counts, *score.totals] for score in scores])


def mean_bleu(parts: list[np.ndarray]) -> float:
    return float(np.mean([bleu_of(counts.sum(0)) for counts in parts]))


def difference(ours: list[np.ndarray], theirs: list[np.ndarray]) -> str:
    """Of the mean BLEU, with a 95% interval from resampling each domain's sentences, the same for both systems."""
    random, found = np.random.default_rng(0), []
    for _ in range(RESAMPLES):
        drawn = [random.integers(len(counts), size=len(counts)) for counts in ours]
        means = [mean_bleu([counts[rows] for counts, rows in zip(side, drawn, strict=True)]) for side in (ours, theirs)]
        found.append(means[0] - means[1])
    low, high = np.percentile(found, [2.5, 97.5])
    return f"{mean_bleu(ours) - mean_bleu(theirs):+.2f} ({low:+.2f}, {high:+.2f})"


def show(label: str, parts: list[np.ndarray], *others: list[np.ndarray]) -> None:
    figures = [*(f"{bleu_of(counts.sum(0)):.1f}" for counts in parts), f"{mean_bleu(parts):.2f}"]
    print("|", " | ".join([label, *figures, *(difference(parts, other) for other in others)]), "|", flush=True)


@lru_cache(maxsize=1)
def open_model(name: str) -> Any:
    return pipeline("translation", model=name, device="cpu", **LANGUAGES)


class Report:
    def __init__(self, corpora: str, work: Path, chosen: str) -> None:
        self.corpora, self.work, self.chosen = corpora, work, chosen

    def model(self, run: str) -> Any:
        return open_model(MODEL if run == UNTUNED else str(self.work / run))

    def rows(self, text: str, split: str) -> Any:
        if text in DOMAINS:
            return load(self.corpora, "domains-en-de", split, text)
        return load(self.corpora, f"{text}-en-de", split, every={"news": 6, "chat": 2}[text])

    def counts(self, run: str, path: str | None, text: str, split: str = "test") -> np.ndarray:
        """For one domain's text, or "news" or "chat", through one path of one model."""
        rows, kept = self.rows(text, split), self.work / "translations" / f"{run}.{path}.{text}.{split}.json"
        if not kept.exists():
            kept.parent.mkdir(exist_ok=True)
            kept.write_text(json.dumps(self.model(run)(rows["source"], domain=path)))
        return sentence_counts([result["translation_text"] for result in json.loads(kept.read_text())], rows["target"])

    def system(self, run: str, split: str = "test") -> list[np.ndarray]:
        runs = [f"tuned-{name}" if run == "tuned" else run for name in DOMAINS]
        paths = DOMAINS if run.startswith("dtn") else [None] * len(DOMAINS)
        return [self.counts(*job, split) for job in zip(runs, paths, DOMAINS, strict=True)]

    def trained(self, *runs: str) -> list[str]:
        return [run for run in runs if (self.work / ("tuned-it" if run == "tuned" else run)).exists()]

    def dev(self) -> None:
        """For choosing rates and systems."""
        for run in self.trained("mixed", "tuned", *DTNS):
            show(run, self.system(run, "dev"))
        for run in self.trained("dtn", "frozen-it", "frozen-it-tenth"):
            show(f"{run} on it", [self.counts(run, "it", "it", "dev")])

    def systems(self) -> None:
        found = {run: self.system(run) for run in (UNTUNED, *self.trained("mixed", "tuned", *DTNS))}
        for run, parts in found.items():
            show(run, parts, *(found[other] for other in self.trained("tuned", "mixed")))

    def paths(self) -> None:
        """A sentence's translation does not depend on its batch, so "auto" is put together from the other paths'."""
        run = self.chosen
        grid = {path: [self.counts(run, path, text) for text in DOMAINS] for path in (*DOMAINS, None)}
        right, routed, chosen = self.system(run), [], []
        request = self.model(run).translator.request(**LANGUAGES)
        for column, text in enumerate(DOMAINS):
            names = [request.domains.resolve("auto", [source]) for source in self.rows(text, "test")["source"]]
            routed.append(np.array([grid[name][column][row] for row, name in enumerate(names)]))
            chosen += [(name == text, name is None) for name in names]
        show("auto", routed, right)
        print("auto's shares of the true label and of the general path:", np.mean(chosen, 0))
        show("general", grid[None], right)
        wrong = [np.concatenate([grid[p][i] for p in DOMAINS if p != text]) for i, text in enumerate(DOMAINS)]
        show("wrong", wrong)

        scores = {
            path or "(general)": {text: bleu_of(counts.sum(0)) for text, counts in zip(DOMAINS, parts, strict=True)}
            for path, parts in grid.items()
        }
        (self.work / "domains-bleu.svg").write_text(bleu_grid(scores))
        drawn = load(self.corpora, "domains-en-de", "test", every=5)
        before, after = mean_states(request, drawn["source"][:], drawn["domain"][:])
        (self.work / "domains-states.svg").write_text(state_maps(before, after, drawn["domain"][:]))

    def news(self) -> None:
        for run, path in ((UNTUNED, None), ("mixed", None), (self.chosen, None), (self.chosen, "auto")):
            show(f"news, {run}, {path}", [self.counts(run, path, "news")])
        results = json.loads((self.work / "translations" / f"{self.chosen}.auto.news.test.json").read_text())
        print("auto's share of the general path:", np.mean([result["domain"] is None for result in results]))

    def chat(self) -> None:
        for run, path in ((UNTUNED, None), ("chat", None), ("chat", "chat")):
            show(f"chat, {run}, {path}", [self.counts(run, path, "chat")])
        print("it is unchanged:", np.array_equal(self.counts("chat", "it", "it"), self.counts("dtn", "it", "it")))

    def tenth(self) -> None:
        for run in ("frozen-it", "frozen-it-tenth", "tuned-it", "tuned-it-tenth"):
            show(run, [self.counts(run, "it" if run.startswith("frozen") else None, "it")])


def main() -> None:
    tables = ["dev", "systems", "paths", "news", "chat", "tenth"]
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("corpora")
    parser.add_argument("work", type=Path)
    parser.add_argument("tables", nargs="*", default=tables, help=", ".join(tables))
    parser.add_argument("--chosen", default="dtn", help="the run that the table `dev` favours")
    arguments = parser.parse_args()
    for table in arguments.tables:
        getattr(Report(arguments.corpora, arguments.work, arguments.chosen), table)()


if __name__ == "__main__":
    main()
