"""Teaches a checkpoint to write segments in parallel, from source text alone.

python examples/segments.py news.en out --src-lang en --tgt-lang fr
"""

import argparse

from transformers import pipeline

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

# The targets are the model's own translations, which are easier to write in parallel than people's.
teacher = pipeline("translation", model=options.model, **languages)
sources = read_corpus(options.corpus, need_target=False, **languages)["source"]
pairs = [{"source": s, "target": t["translation_text"]} for s, t in zip(sources, teacher(sources), strict=True)]

model = abreast.RecoverSATForTranslation.from_pretrained(options.model, num_segments=4, bundled=False)
arguments = abreast.RecoverSATTrainingArguments(options.output, max_steps=options.steps, **languages)
trainer = abreast.RecoverSATTrainer(model, arguments, train_dataset=pairs, processing_class=teacher.tokenizer)
trainer.train()
trainer.save_model()
print(pipeline("translation", model=options.output)(sources[0], num_segments=4))
