"""What a tokenizer can read, and what it would lose."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

import regex

from abreast.tokenization.languages import TOKENIZER_LOCK

# Punctuation that may be read as its plain form, if the vocabulary lacks it.
_PLAIN_FORMS = {
    **dict.fromkeys("‘’‚‛ʼ", "'"),
    **dict.fromkeys("“”„‟«»「」『』", '"'),
    **dict.fromkeys("‐‑‒–—―", "-"),
    "…": "...",
}
INVISIBLE = "\u00ad\u200b\u2060\ufeff"  # hints for line breaking, which mean nothing once the words change

_ALPHABETS = {
    regex.compile(r"\p{Cyrillic}"): "абвгдежзиклмнопрстуфхцчш",
    regex.compile(r"\p{Greek}"): "αβγδεζηθικλμνξοπρστυφχψω",
}
_CACHE_SIZE = 50_000


class Vocabulary:
    """Answers are cached, so share one per tokenizer through `Vocabulary.of`."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self.knows = lru_cache(_CACHE_SIZE)(self._knows)
        self.count_word = lru_cache(_CACHE_SIZE)(self.count)
        controls = {*tokenizer.all_special_tokens, *getattr(tokenizer, "supported_language_codes", ())}
        controls |= {token for token in tokenizer.get_added_vocab() if re.search(r"[<\[_]", token)}
        self.control_tokens = re.compile("|".join(map(re.escape, sorted(controls, key=len, reverse=True))) or "(?!)")
        self.plain_forms = {mark: plain for mark, plain in _PLAIN_FORMS.items() if not self.knows(mark)}
        self.plain_forms |= dict.fromkeys(INVISIBLE, "")
        usual = [*map(chr, range(32, 127)), *_PLAIN_FORMS, *"äöüßéèàç€£"]
        readable = "".join(character for character in usual if self.knows(character))
        self.unusual = re.compile(f"[^{re.escape(readable)} ]")  # a quick first look, before asking `knows`

    @staticmethod
    @lru_cache(maxsize=8)
    def of(tokenizer: Any) -> Vocabulary:
        return Vocabulary(tokenizer)

    def count(self, text: str) -> int:
        """The number of tokens in a text."""
        return len(self._ids(text))

    def _ids(self, text: str) -> list[int]:
        text = text.encode("utf-8", "replace").decode()
        with TOKENIZER_LOCK:
            return self._tokenizer.encode(text, add_special_tokens=False, verbose=False)

    def _knows(self, character: str) -> bool:
        """Whether a character, with any combining marks, reaches the model as itself."""
        category = unicodedata.category(character[0])
        if category in ("Cc", "Cs", "Co", "Cn") or character[0] == "▁":
            return False
        if (category[0] == "S" or category in ("No", "Nl", "Lm")) and not unicodedata.is_normalized("NFKC", character):
            return False  # tokenizers turn 10⁶ into 106
        for script, alphabet in _ALPHABETS.items():
            # A few stray letters in the vocabulary do not make an alphabet readable.
            if script.match(character) and self._ids(" ".join(alphabet)).count(self._tokenizer.unk_token_id) > 4:
                return False
        ids = self._ids(f"a{character}a")
        return ids.count(self._tokenizer.unk_token_id) == self._ids("a a").count(self._tokenizer.unk_token_id) and (
            category != "Cf" or character in "\u200c\u200d"
        )
