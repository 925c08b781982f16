"""How each family is told its languages: T5's prefix, Marian's `>>de<<`, or language tokens."""

import re
import threading
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import langcodes
from transformers import GenerationConfig, PreTrainedConfig, PreTrainedTokenizerBase

from .spelling import UNKNOWN, spell_unknown

# Tokenizers keep their language, side and truncation as state, which each call may change.
TOKENIZER_LOCK = threading.RLock()

_TASK = re.compile(r"translation_(.+)_to_(.+)")
_LANGUAGE_TOKEN = re.compile(r"[a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3}")


def task_languages(task: str) -> tuple[str, str] | None:
    """The two languages in a name like "translation_en_to_de"."""
    match = _TASK.fullmatch(task)
    return (match[1], match[2]) if match else None


@lru_cache(maxsize=1024)
def identify(code: str) -> tuple[str, str] | None:
    """The language and script of a code, the same for "de", "DE", "de_DE" and "deu_Latn". None if it is no code."""
    try:
        language = langcodes.Language.get(code).prefer_macrolanguage()
    except ValueError:
        return None
    if not language.language or not langcodes.tag_is_valid(language.language):
        return None
    return language.language, language.maximize().script or ""


def _choose(code: str, known: Collection[str], side: str) -> str:
    if code in known:
        return code
    wanted = identify(code)
    matches = [name for name in known if wanted and identify(name) == wanted]
    if len(matches) != 1:
        raise ValueError(f"Unknown {side} language {code!r}. This model knows: {', '.join(sorted(matches or known))}.")
    return matches[0]


def language_tokens(tokenizer: PreTrainedTokenizerBase) -> dict[str, int]:
    if hasattr(tokenizer, "lang_code_to_id"):
        return dict(tokenizer.lang_code_to_id)
    if hasattr(tokenizer, "set_src_lang_special_tokens"):  # NLLB
        return {name: id_ for name, id_ in tokenizer.get_added_vocab().items() if _LANGUAGE_TOKEN.fullmatch(name)}
    return {}


def _task_prefixes(config: PreTrainedConfig) -> dict[tuple[str, str], str]:
    tasks, own = getattr(config, "task_specific_params", None) or {}, getattr(config, "prefix", None) or ""
    return {pair: task.get("prefix", own) for name, task in tasks.items() if (pair := task_languages(name))}


def language_markers(tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig) -> dict[str, dict[str, str]]:
    """The texts, such as ">>deu<<" or "translate English to German:", by which a source can name its languages."""
    markers = {code: {"tgt_lang": code[2:-2]} for code in getattr(tokenizer, "supported_language_codes", ())}
    prefixes = ((text.strip(), pair) for pair, text in _task_prefixes(config).items())
    return markers | {text: {"src_lang": source, "tgt_lang": target} for text, (source, target) in prefixes if text}


class LanguagePair:
    """A tokenizer set up for one direction. It is thread-safe, and leaves the tokenizer as it was.

    A source is `source_lead + pieces + source_tail`, and likewise a target's labels. The decoder is given `start`.
    `src_lang` and `tgt_lang` are the model's own names for the languages, or None where nobody says.
    `prefix` replaces the text that the family would put before each source.
    """

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        config: PreTrainedConfig,
        generation: GenerationConfig,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        prefix: str | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self.src_lang, self.tgt_lang = src_lang, tgt_lang
        first = generation.decoder_start_token_id
        start = [generation.bos_token_id if first is None else first, generation.forced_bos_token_id]

        tokens = language_tokens(tokenizer)
        if tokens:
            self._choose_tokens(tokens, start)
        self.prefix = self._default_prefix(config, by_token=bool(tokens)) if prefix is None else prefix
        with TOKENIZER_LOCK:
            self._read_templates(bool(tokens))
        self.source_lead += self.pieces([self.prefix.strip()])[0]
        if tokens and self.tgt_lang:
            language = tokens[self.tgt_lang]
            # The first mBART starts from the language. The later models are forced to write it first.
            rotated = getattr(config, "family", config.model_type) == "mbart" and not self.target_lead
            start = [language] if rotated else [start[0], language]
        self.start = tuple(token for token in start if token is not None)
        self._unknown_id = tokenizer.unk_token_id
        self._control_ids = {*tokenizer.all_special_ids, *tokens.values()} - {self._unknown_id}

    def _choose_tokens(self, tokens: dict[str, int], start: Sequence[int | None]) -> None:
        """A checkpoint tuned for one direction names its target in `start`, and its source in the tokenizer."""
        tuned = next((name for name, id_ in tokens.items() if id_ in start), None)
        source, target = self.src_lang or (tuned and self.tokenizer.src_lang), self.tgt_lang or tuned
        if not source or not target:
            raise ValueError(f"This model needs src_lang and tgt_lang. It knows: {', '.join(sorted(tokens))}.")
        self.src_lang, self.tgt_lang = _choose(source, tokens, "source"), _choose(target, tokens, "target")

    def _default_prefix(self, config: PreTrainedConfig, by_token: bool) -> str:
        own = getattr(config, "prefix", None) or ""
        if by_token:
            return own
        if hasattr(self.tokenizer, "supported_language_codes"):
            return self._marian_prefix()
        prefixes = _task_prefixes(config)
        if not prefixes:
            for side, code in (("source", self.src_lang), ("target", self.tgt_lang)):
                if code is not None and identify(code) is None:
                    raise ValueError(f"Unknown {side} language {code!r}. Give a code such as 'en' or 'de'.")
            return own
        if self.src_lang is not None:
            source = _choose(self.src_lang, {pair[0] for pair in prefixes}, "source")
            prefixes = {pair: text for pair, text in prefixes.items() if pair[0] == source}
        if self.tgt_lang is not None:
            target = _choose(self.tgt_lang, {pair[1] for pair in prefixes}, "target")
            prefixes = {pair: text for pair, text in prefixes.items() if pair[1] == target}
        if len(prefixes) > 1:
            known = ", ".join(f"{source} to {target}" for source, target in prefixes)
            raise ValueError(f"This model needs src_lang and tgt_lang. It knows: {known}.")
        (self.src_lang, self.tgt_lang), prefix = prefixes.popitem()
        return prefix

    def _marian_prefix(self) -> str:
        def settle(given: str | None, own: str | None, side: str) -> str | None:
            identity = identify(own) if own else None
            # Groups of languages ("gem", "ROMANCE") have no two-letter code, and no list of their members.
            if not own or not identity or len(identity[0]) > 2:
                return given
            return own if given is None else _choose(given, [own], side)

        self.src_lang = settle(self.src_lang, self.tokenizer.source_lang, "source")
        targets = [code[2:-2] for code in self.tokenizer.supported_language_codes]
        if not targets:
            self.tgt_lang = settle(self.tgt_lang, self.tokenizer.target_lang, "target")
        if not targets or self.tgt_lang is None:  # Then each text may begin with its own code.
            return ""
        self.tgt_lang = _choose(self.tgt_lang, targets, "target")
        return f">>{self.tgt_lang}<<"

    def _read_templates(self, by_token: bool) -> None:
        """Finds the tokens that the tokenizer puts around a source and around a target."""
        tokenizer = self.tokenizer

        def around(side: str) -> tuple[list[int], list[int]]:
            bare = tokenizer(**{side: "a"}, add_special_tokens=False)["input_ids"]
            whole = tokenizer(**{side: "a"})["input_ids"]
            at = next(i for i in range(len(whole) + 1) if whole[i : i + len(bare)] == bare)
            return whole[:at], whole[at + len(bare) :]

        if by_token:
            before = tokenizer.src_lang, tokenizer.tgt_lang
            tokenizer.src_lang, tokenizer.tgt_lang = self.src_lang, self.tgt_lang
        try:
            self.source_lead, self.source_tail = around("text")
            self.target_lead, self.target_tail = around("text_target")
        finally:
            if by_token:
                tokenizer.src_lang, tokenizer.tgt_lang = before

    def pieces(self, texts: Sequence[str], target: bool = False) -> list[list[int]]:
        """The ids of each text, with nothing added and nothing cut."""
        if not texts:
            return []
        # Only Marian has another vocabulary for targets. The others would demand a language for that mode.
        side = "text_target" if target and hasattr(self.tokenizer, "spm_target") else "text"
        options: dict[str, Any] = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        with TOKENIZER_LOCK:
            return self.tokenizer(**{side: list(texts)}, **options)["input_ids"]

    def frame(self, pieces: list[int]) -> list[int]:
        """A source as the model reads it."""
        return self.source_lead + pieces + self.source_tail

    def encode_sources(self, texts: Sequence[str]) -> list[list[int]]:
        return [*map(self.frame, self.pieces(texts))]

    def encode_labels(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.target_lead + pieces + self.target_tail for pieces in self.pieces(texts, target=True)]

    def decode(self, tokens: Sequence[int], clean_up_spaces: bool = False) -> str:
        tokenizer = self.tokenizer
        text_tokens = [token for token in tokens if token not in self._control_ids]
        with TOKENIZER_LOCK:
            text = tokenizer.decode(text_tokens, clean_up_tokenization_spaces=clean_up_spaces)
        if self._unknown_id not in text_tokens:
            return text.strip()
        identity = identify(self.tgt_lang) if self.tgt_lang else None
        return spell_unknown(text.replace(tokenizer.unk_token, UNKNOWN), identity[0] if identity else None)
