"""Stand-ins for a model: one that is faithful in a way that tests can predict, and one that is anything but."""

import random
import re
from functools import cache

from hypothesis import settings
from transformers import AutoTokenizer

from abreast.documents import DocumentTranslator
from abreast.tokenization.words import find_words
from abreast.translation import Link, Translation

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@cache
def t5_tokenizer():
    return AutoTokenizer.from_pretrained("google-t5/t5-small")


def translate(text, model=None, languages=("en", "de"), max_tokens=500, **options):
    documents = DocumentTranslator(t5_tokenizer(), *languages, max_tokens)
    return documents.translate([text], model or faithful(), **options)[0][0]


class Fake:
    """Translates word by word. `rewrite` turns the list of words into (source index, text) pairs."""

    def __init__(self, rewrite, candidates=1):
        self.rewrite, self.candidates = rewrite, candidates
        self.seen, self.aligned = [], []

    def __call__(self, sentences, *, align=False, domains=None):
        self.seen += sentences
        self.aligned += sentences if align else []
        return [[self.translate(text, align, rank) for rank in range(self.candidates)] for text in sentences]

    def translate(self, sentence, align, rank):
        spans = find_words(sentence)
        text, links, previous = "", [], None
        for index, word in self.rewrite([sentence[start:end] for start, end in spans]):
            touches = previous is not None and spans[previous][1] == spans[index][0]
            text += "" if touches or not text or word in ".,!?" else " "
            links.append(Link(spans[index], (len(text), len(text) + len(word)), 0.9))
            text += word
            previous = index
        return Translation(text + "!" * rank, -1.0 - rank, links if align else None)


def mark(word):
    """The "translation" of a word: ordinary words gain an o."""
    return word + "o" if re.fullmatch("[A-Za-z][a-z]+", word) else word


def faithful(**options):
    return Fake(lambda words: [(index, mark(word)) for index, word in enumerate(words)], **options)


def reversing():
    def rewrite(words):
        pairs = [(index, mark(word)) for index, word in enumerate(words)]
        return pairs[-2::-1] + pairs[-1:] if words[-1] == "." else pairs[::-1]

    return Fake(rewrite)


def careless():
    """Drops, doubles and shuffles words, and sometimes writes markup or nothing at all."""

    def rewrite(words):
        rng = random.Random(" ".join(words).encode("utf-8", "replace"))
        pairs = [(index, mark(word)) for index, word in enumerate(words) for _ in range(rng.choice([0, 1, 1, 1, 2]))]
        if words and rng.random() < 0.2:
            pairs.append((0, rng.choice(["<", "&", "]]>"])))
        if rng.random() < 0.5:
            rng.shuffle(pairs)
        return pairs

    return Fake(rewrite)
