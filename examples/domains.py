"""Gives a checkpoint a transformation for each name in a corpus's `domain` column.

python examples/domains.py pairs.jsonl out --src-lang en --tgt-lang de
"""

import argparse

from transformers import AutoTokenizer, pipeline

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

corpus = read_corpus(options.corpus, need_domain=True, **languages).train_test_split(0.05, seed=0)
model = abreast.DTNForMultiDomainTranslation.from_pretrained(options.model)
tokenizer = AutoTokenizer.from_pretrained(options.model)
arguments = abreast.DTNTrainingArguments(options.output, max_steps=options.steps, **languages)
trainer = abreast.DTNTrainer(model, arguments, None, corpus["train"], corpus["test"], tokenizer)
trainer.train()
trainer.save_model()
print(trainer.evaluate())
print(pipeline("translation", model=options.output)(corpus["test"][0]["source"], domain="auto"))
