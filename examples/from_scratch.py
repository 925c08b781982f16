"""Trains a tokenizer and a small translator from nothing but parallel text.

python examples/from_scratch.py pairs.jsonl out --src-lang en --tgt-lang de
"""

import argparse

from tokenizers import SentencePieceBPETokenizer, processors
from transformers import DataCollatorForSeq2Seq, PreTrainedTokenizerFast, Seq2SeqTrainer, Seq2SeqTrainingArguments

import abreast
from abreast.files import read_corpus

parser = argparse.ArgumentParser()
parser.add_argument("corpus")
parser.add_argument("output")
parser.add_argument("--src-lang", default="en")
parser.add_argument("--tgt-lang", default="de")
parser.add_argument("--epochs", type=float, default=20)
parser.add_argument("--width", type=int, default=256)
options = parser.parse_args()
corpus = read_corpus(options.corpus, src_lang=options.src_lang, tgt_lang=options.tgt_lang)

learner = SentencePieceBPETokenizer()
learner.train_from_iterator([*corpus["source"], *corpus["target"]], 8000, special_tokens=["<pad>", "</s>", "<unk>"])
learner.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
tokenizer = PreTrainedTokenizerFast(
    tokenizer_object=learner._tokenizer, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
)

layers = {"encoder_layers": 3, "decoder_layers": 2}
sizes = {"hidden_size": options.width, "encoder_ffn_size": 4 * options.width, "decoder_ffn_size": 4 * options.width}
model = abreast.AbreastForTranslation(abreast.AbreastConfig(vocab_size=len(tokenizer), **layers, **sizes))

encoded = corpus.map(lambda rows: tokenizer(rows["source"], text_target=rows["target"]), batched=True)
arguments = Seq2SeqTrainingArguments(
    options.output,
    num_train_epochs=options.epochs,
    per_device_train_batch_size=32,
    learning_rate=1e-3,
    warmup_steps=0.1,
)
trainer = Seq2SeqTrainer(
    model, arguments, DataCollatorForSeq2Seq(tokenizer, model), encoded, processing_class=tokenizer
)
trainer.train()
trainer.save_model()
