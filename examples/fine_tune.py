"""Fine-tunes a checkpoint with the stock Seq2SeqTrainer, as an ordinary Transformers script would.

python examples/fine_tune.py pairs.jsonl out --model google-t5/t5-small --src-lang en --tgt-lang de
"""

import argparse

from transformers import AutoTokenizer, DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments

import abreast
from abreast.files import read_corpus
from abreast.tokenization.languages import LanguagePair

parser = argparse.ArgumentParser()
parser.add_argument("corpus")
parser.add_argument("output")
parser.add_argument("--model", default="google-t5/t5-small")
parser.add_argument("--src-lang", default="en")
parser.add_argument("--tgt-lang", default="de")
parser.add_argument("--epochs", type=float, default=1)
options = parser.parse_args()

model = abreast.AbreastForTranslation.from_pretrained(options.model)
tokenizer = AutoTokenizer.from_pretrained(options.model)
pair = LanguagePair(tokenizer, model.config, model.generation_config, options.src_lang, options.tgt_lang)

corpus = read_corpus(options.corpus, src_lang=options.src_lang, tgt_lang=options.tgt_lang)
encoded = corpus.map(
    lambda rows: {"input_ids": pair.encode_sources(rows["source"]), "labels": pair.encode_labels(rows["target"])},
    batched=True,
    remove_columns=corpus.column_names,
).train_test_split(0.05, seed=0)

arguments = Seq2SeqTrainingArguments(
    options.output, num_train_epochs=options.epochs, learning_rate=3e-4, predict_with_generate=True
)
trainer = Seq2SeqTrainer(
    model, arguments, DataCollatorForSeq2Seq(tokenizer, model), encoded["train"], processing_class=tokenizer
)
trainer.train()
trainer.save_model()
print(trainer.predict(encoded["test"], max_length=128).metrics)
