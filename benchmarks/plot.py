"""Quality against time, from two `--output` files of benchmarks/translation.py.

python benchmarks/plot.py batch-1.json batch-32.json docs/quality-against-time.svg
"""

import json
import re
import sys
from pathlib import Path

from matplotlib import pyplot, ticker


def main(single_file: str, bulk_file: str, picture: str) -> None:
    single, bulk = (json.loads(Path(file).read_bytes()) for file in (single_file, bulk_file))
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")

    def point(report: dict, prefix: str) -> tuple[float, float]:
        """The fastest setting's time. BLEU comes from the bulk run, which covers the whole corpus."""
        rows = [[row for name, row in run.items() if re.fullmatch(prefix, name)] for run in (report, bulk)]
        return min(row["ms"] for row in rows[0]), rows[1][0]["bleu"]

    for panel, report, title in zip(panels, (single, bulk), ("Batch 1", "Batch 32"), strict=True):
        ours = {name[9:]: point(report, name) for name in report if re.fullmatch(r"abreast, K=\d+", name)}
        peers = {"CTranslate2": point(report, "CTranslate2.*"), "generate": point(report, "stock generate")}
        panel.plot(*zip(*ours.values(), strict=True), "o-", label="abreast")
        panel.plot(*zip(*peers.values(), strict=True), "s", color="gray")
        for index, (name, place) in enumerate((ours | peers).items()):
            left = index < 2  # The K crowd together, so the labels share out the two sides.
            side = {"xytext": (-6 if left else 6, -3), "ha": "right" if left else "left"}
            panel.annotate(name, place, textcoords="offset points", fontsize=8, **side)
        panel.set(title=title, xlabel="ms a sentence", xscale="log")
        panel.margins(0.25, 0.1)
        panel.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        panel.xaxis.set_major_formatter(ticker.ScalarFormatter())
        panel.xaxis.set_minor_formatter(ticker.NullFormatter())
    panels[0].set_ylabel("BLEU")
    panels[0].legend(loc="lower right")
    figure.savefig(picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
