"""Rebuilds the three alignment heads that are bundled for t5-small.

    python -m recipes.alignment_heads --data DATA --work WORK --output abreast/checkpoints/t5-small

DATA holds the corpora named below, as JSON Lines, and `alignment/en-{fr,ro,de}.dev.{txt,gold}`. No test set is read.

1. Three models label parallel text, and vote: t5-small's own attention, multilingual BERT, and eflomal where there is
   enough text for it.
2. The head and the explicit model learn those votes. That head is "no-gold".
3. The head goes on to learn the gold French and Romanian development links. The German ones stay unseen, and show
   whether it carries over to another language.
"""

import argparse
import json
import random
import unicodedata
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer

import abreast
from abreast.alignment.pharaoh import format_links, read_pairs, split_words
from abreast.files import read_corpus, read_lines
from abreast.tokenization.words import Words
from benchmarks.peer_aligners import BertAligner, eflomal_links

BASE = "google-t5/t5-small"
# The head trains on a sample of each language's first corpus. The others only give eflomal more to learn from.
CORPORA = {
    "fr": ["hansards-en-fr/train.jsonl.gz"],
    "de": ["news-en-de/train.jsonl.gz", "domains-en-de/train.jsonl.gz", "chat-en-de/train.jsonl.gz"],
    "ro": ["news-en-ro/dev.jsonl.gz"],
}
TOKENIZED = {"fr"}
PAIRS_A_LANGUAGE = 5000
MOST_WORDS = 60
EFLOMAL_NEEDS = 20_000
THRESHOLDS = {"alignment-head-no-gold": 0.4, "alignment-head": 0.5}

Row = dict[str, Any]


def without_diacritics(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFD", text) if not unicodedata.combining(letter))


def read_texts(path: Path, language: str) -> list[tuple[Any, Any]]:
    pairs = [(row["source"], row["target"]) for row in read_corpus(path, src_lang="en", tgt_lang=language)]
    if language in TOKENIZED:
        return [(split_words(source), split_words(target)) for source, target in pairs]
    if language == "ro":  # People write it both ways.
        return pairs[::2] + [(source, without_diacritics(target)) for source, target in pairs[1::2]]
    return pairs


def label(data: Path, language: str) -> list[Row]:
    corpora = [read_texts(data / name, language) for name in CORPORA[language]]
    texts = [pair for corpus in corpora for pair in corpus]
    sources, targets = ([Words.of(pair[side]).strings for pair in texts] for side in (0, 1))
    usable = [i for i in range(len(corpora[0])) if all(0 < len(side[i]) <= MOST_WORDS for side in (sources, targets))]
    chosen = random.Random(0).sample(usable, min(PAIRS_A_LANGUAGE, len(usable)))

    aligner = abreast.Aligner.from_pretrained(BASE, "en", language)
    own = aligner.align([texts[i][0] for i in chosen], [texts[i][1] for i in chosen], "attention")
    bert = BertAligner(torch.bfloat16).links([sources[i] for i in chosen], [targets[i] for i in chosen])
    voters = [[result.links for result in own], bert]
    if len(texts) >= EFLOMAL_NEEDS:  # Its two directions share one vote.
        directions = eflomal_links(sources, targets, stem=6, samplers=1)
        voters = 2 * voters + [[links[i] for i in chosen] for links in directions]
    return [
        {"source": texts[i][0], "target": texts[i][1], "tgt_lang": language, "links": [*map(format_links, votes)]}
        for i, *votes in zip(chosen, *voters, strict=True)
    ]


def model_labelled(data: Path, work: Path, language: str) -> list[Row]:
    kept = work / f"labels.{language}.json"
    if not kept.exists():
        kept.write_text(json.dumps(label(data, language)))
    return json.loads(kept.read_text())


def gold(data: Path, language: str) -> list[Row]:
    stem = f"{data}/alignment/en-{language}.dev"
    return [
        {"source": split_words(source), "target": split_words(target), "tgt_lang": language, "links": links}
        for (source, target), links in zip(read_pairs(f"{stem}.txt"), read_lines(f"{stem}.gold"), strict=True)
    ]


def train(rows: list[Row], work: Path, head: Any = None, **settings: Any) -> abreast.AlignmentHead:
    args = abreast.AlignmentTrainingArguments(
        str(work), src_lang="en", links_count="aligner", save_strategy="no", disable_tqdm=True, **settings
    )
    model = abreast.AbreastForTranslation.from_pretrained(BASE)
    abreast.AlignmentTrainer(model, args, None, rows, None, AutoTokenizer.from_pretrained(BASE), head=head).train()
    return model.alignment_head


def save(head: abreast.AlignmentHead, output: Path, name: str) -> None:
    head.config.threshold = THRESHOLDS.get(name, head.config.threshold)
    head.save_pretrained(output / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--data", "--work", "--output"):
        parser.add_argument(name, type=Path, required=True)
    arguments = parser.parse_args()
    data, work, output = arguments.data, arguments.work, arguments.output
    work.mkdir(parents=True, exist_ok=True)

    # Romanian has the least text, so it comes twice.
    rows = [row for language in ("fr", "de", "ro", "ro") for row in model_labelled(data, work, language)]
    head = train(rows, work, num_train_epochs=1)
    save(head, output, "alignment-head-no-gold")
    head = train(gold(data, "fr") + gold(data, "ro"), work, head, num_train_epochs=10, learning_rate=2e-3)
    save(head, output, "alignment-head")
    save(train(rows, work, kind="eam", num_train_epochs=1), output, "alignment-eam")


if __name__ == "__main__":
    main()
