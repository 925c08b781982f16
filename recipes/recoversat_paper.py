"""RecoverSAT from scratch, with the recipe of Ran, Lin, Li and Zhou (ACL 2020). Not run here at full size.

The teacher is a left-to-right model of a supported family. The student gets its shape, its tokenizer and its encoder.
The corpus should hold the teacher's translations, as `abreast distill` writes them.

    python recipes/recoversat_paper.py TEACHER distilled.jsonl en de --output-dir student [trainer flags]
"""

import sys

from transformers import AutoTokenizer, HfArgumentParser

import abreast
from abreast.files import read_corpus

teacher_name, corpus, src_lang, tgt_lang, *flags = sys.argv[1:]
parser = HfArgumentParser(abreast.RecoverSATTrainingArguments)
# The splitting, repeats and label smoothing are the paper's. The schedule is a usual one for a base Transformer.
parser.set_defaults(recipe="paper", src_lang=src_lang, tgt_lang=tgt_lang, max_steps=200_000, save_steps=5000)
parser.set_defaults(learning_rate=7e-4, lr_scheduler_type="inverse_sqrt", warmup_steps=4000)
parser.set_defaults(per_device_train_batch_size=128, gradient_accumulation_steps=8)
[args] = parser.parse_args_into_dataclasses(flags)

teacher = abreast.AbreastForTranslation.from_pretrained(teacher_name)
shape = teacher.config.to_dict() | {"family": None, "base_model": None, "segments": None, "num_segments": 10}
student = abreast.RecoverSATForTranslation(abreast.AbreastConfig.from_dict(shape))
student.generation_config = teacher.generation_config
student.embedding.load_state_dict(teacher.embedding.state_dict())
student.encoder.load_state_dict(teacher.encoder.state_dict())

pairs = read_corpus(corpus, src_lang=src_lang, tgt_lang=tgt_lang)
tokenizer = AutoTokenizer.from_pretrained(teacher_name)
trainer = abreast.RecoverSATTrainer(student, args, train_dataset=pairs, processing_class=tokenizer)
trainer.train(resume_from_checkpoint=args.resume_from_checkpoint)
trainer.save_model()
