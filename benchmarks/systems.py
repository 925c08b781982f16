"""The translators that benchmarks/translation.py compares. Each is a function from texts to texts.

Each runs in a process of its own and imports only what it needs, so that its peak memory is its own.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection

Translate = Callable[[list[str]], list[str]]

MAX_TOKENS = 256


@dataclass(frozen=True)
class Job:
    model: str
    src_lang: str
    tgt_lang: str
    prefix: str
    converted: str  # A folder with the model for CTranslate2, and its tokenizer.json.
    batch_size: int
    beams: int
    threads: int
    device: str
    dtype: str  # Stock `generate` runs in the type that the pipeline chose.


def abreast_pipeline(job: Job, **options: object) -> Translate:
    from transformers import pipeline

    import abreast  # noqa: F401

    translate = pipeline(
        "translation", job.model, src_lang=job.src_lang, tgt_lang=job.tgt_lang, device=job.device, **options
    )
    return lambda texts: [
        result["translation_text"] for result in translate(texts, batch_size=job.batch_size, num_beams=job.beams)
    ]


def stock_generate(job: Job) -> Translate:
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    model = AutoModelForSeq2SeqLM.from_pretrained(job.model, dtype=job.dtype).to(job.device)
    tokenizer = AutoTokenizer.from_pretrained(job.model)

    def translate(texts: list[str]) -> list[str]:
        order, results = sorted(set(texts), key=lambda text: (len(text), text)), {}
        for at in range(0, len(order), job.batch_size):
            batch = order[at : at + job.batch_size]
            inputs = tokenizer([job.prefix + text for text in batch], padding=True, return_tensors="pt")
            tokens = model.generate(**inputs.to(job.device), num_beams=job.beams, max_new_tokens=MAX_TOKENS)
            results.update(zip(batch, tokenizer.batch_decode(tokens, skip_special_tokens=True), strict=True))
        return [results[text] for text in texts]

    return translate


def ctranslate2_int8(job: Job, workers: int, threads: int) -> Translate:
    import ctranslate2
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{job.converted}/tokenizer.json")
    model = ctranslate2.Translator(job.converted, compute_type="int8", inter_threads=workers, intra_threads=threads)

    def translate(texts: list[str]) -> list[str]:
        sources = [encoding.tokens for encoding in tokenizer.encode_batch([job.prefix + text for text in texts])]
        results = model.translate_batch(
            sources, beam_size=job.beams, max_batch_size=job.batch_size, max_decoding_length=MAX_TOKENS
        )
        return tokenizer.decode_batch([[*map(tokenizer.token_to_id, result.hypotheses[0])] for result in results])

    return translate


def serve(connection: Connection, make: Callable[[Job], Translate], job: Job) -> None:
    """Answers each list of texts with the translations, the seconds that they took, and the peak memory in MB."""
    os.environ["OMP_NUM_THREADS"] = str(job.threads)
    translate = make(job)
    while (texts := connection.recv()) is not None:
        calls = [[text] for text in texts] if job.batch_size == 1 else [texts]
        started = time.perf_counter()
        translations = [translation for call in calls for translation in translate(call)]
        connection.send((translations, time.perf_counter() - started, _peak_megabytes()))


def _peak_megabytes() -> float:
    # Linux only. `getrusage` would count the parent's peak too.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
