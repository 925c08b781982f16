"""Trains an alignment head on a frozen checkpoint, from parallel text with no links.

python examples/alignment.py pairs.jsonl out --src-lang en --tgt-lang fr
"""

import argparse

from transformers import AutoTokenizer

import abreast
from abreast.files import read_corpus

parser = argparse.ArgumentParser()
parser.add_argument("corpus")
parser.add_argument("output")
parser.add_argument("--model", default="google-t5/t5-small")
parser.add_argument("--src-lang", default="en")
parser.add_argument("--tgt-lang", default="de")
parser.add_argument("--steps", type=int, default=-1)
options = parser.parse_args()
languages = {"src_lang": options.src_lang, "tgt_lang": options.tgt_lang}

corpus = read_corpus(options.corpus, **languages)
model = abreast.AbreastForTranslation.from_pretrained(options.model)
tokenizer = AutoTokenizer.from_pretrained(options.model)
arguments = abreast.AlignmentTrainingArguments(options.output, max_steps=options.steps, **languages)
trainer = abreast.AlignmentTrainer(model, arguments, train_dataset=corpus, processing_class=tokenizer)
trainer.train()
trainer.save_model()
aligner = abreast.Aligner.from_pretrained(options.output, **languages)
[result] = aligner.align(corpus[:1]["source"], corpus[:1]["target"])
print(result.links)
