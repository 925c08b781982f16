"""Word links for given pairs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from transformers import AutoTokenizer, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from abreast.engine.inference import Backends, as_core, default_device, load_model
from abreast.modeling.alignment_head import AlignmentHead, AlignmentHeadConfig
from abreast.modeling.conversion import FAMILIES
from abreast.modeling.loading import hub_options
from abreast.modeling.model import AbreastForTranslation
from abreast.modeling.search_settings import check_count
from abreast.tokenization.languages import LanguagePair
from abreast.tokenization.words import Words

from .batches import encode_pairs
from .linker import DEFAULT_BATCH_SIZE, METHODS, Linker
from .links import Rule, check_choice, link_scores
from .methods import Method
from .pmi import pmi_scores
from .result import Alignment

MAX_WORDS = 4000  # A side. The matrix of scores grows with the product of the two.

_SURROGATE = re.compile("[\ud800-\udfff]")

Text = str | Sequence[str]  # A raw string, or the caller's own words.


class PairTooLong(ValueError):
    def __init__(self, row: int, problem: str) -> None:
        super().__init__(f"Pair {row + 1} {problem}")
        self.row, self.problem = row, problem


class Aligner:
    """Links the words of sentence pairs, by means of a translator. It is thread-safe.

    `head` is an `AlignmentHead` or where to load one. Without it the model's own head serves, or else a bundled one.
    A model that translates only from `tgt_lang` to `src_lang` serves too. With no model, the one method is "pmi".
    """

    def __init__(
        self,
        model: PreTrainedModel | None = None,
        tokenizer: PreTrainedTokenizerBase | None = None,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        *,
        head: AlignmentHead | str | Path | None = None,
        prefix: str | None = None,
        engine: str = "auto",
    ) -> None:
        self.model = None if model is None else as_core(model).eval()
        if self.model is None:
            return
        if not isinstance(self.model, AbreastForTranslation):
            kind = self.model.config.model_type
            raise ValueError(f"Cannot align with this {kind!r} model. Supported: {', '.join(FAMILIES)} (and NLLB).")
        if tokenizer is None:
            raise ValueError("An aligner needs its model's tokenizer.")
        settings = tokenizer, self.model.config, self.model.generation_config
        try:
            self._languages, self._reversed = LanguagePair(*settings, src_lang, tgt_lang, prefix), False
        except ValueError as error:
            try:
                self._languages, self._reversed = LanguagePair(*settings, tgt_lang, src_lang, prefix), True
            except ValueError:
                raise error from None
        self._backends = Backends(self.model, engine)
        self._linker = Linker(self.model, head)

    @classmethod
    def from_pretrained(
        cls,
        name: str | Path,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        *,
        head: AlignmentHead | str | Path | None = None,
        prefix: str | None = None,
        engine: str = "auto",
        device: str | torch.device | None = None,
        **options: Any,
    ) -> Self:
        """`name` is a translator, or a head that was saved alone, which then loads the translator that it names.

        `device` defaults to a GPU if there is one. `options` are those of a model's `from_pretrained`.
        """
        settings, _ = PreTrainedConfig.get_config_dict(name, **hub_options(options))
        if settings.get("model_type") == AlignmentHeadConfig.model_type:
            if not settings.get("base_model"):
                raise ValueError(f"The head {name} names no translator. Load that, and pass this as `head`.")
            head, name = AlignmentHead.from_pretrained(name, **hub_options(options)), settings["base_model"]
            options = {option: value for option, value in options.items() if option not in ("revision", "subfolder")}
        model = load_model(name, **options)
        if device is not None or (model.device.type == "cpu" and not getattr(model, "hf_device_map", None)):
            model.to(default_device(engine) if device is None else device)
        tokenizer = AutoTokenizer.from_pretrained(name, **hub_options(options))
        return cls(model, tokenizer, src_lang, tgt_lang, head=head, prefix=prefix, engine=engine)

    def align(
        self,
        sources: str | Iterable[Text],
        targets: str | Iterable[Text],
        method: str | None = None,
        *,
        output: str | None = None,
        threshold: float | None = None,
        symmetrize: str | None = None,
        layers: int | Sequence[int] | None = None,
        heads: int | Sequence[int] | None = None,
        shifted: bool | None = None,
        batch_size: int = DEFAULT_BATCH_SIZE,
    ) -> list[Alignment]:
        """One result for each pair, in order. A text is a raw string or a list of words; two strings are one pair.

        `method`: "head", "eam", "attention", "pd", "embedding" or "pmi". The default is the best that the model has.
        `output`: "hard" links each target word to its best source word, "threshold" links the pairs that score above
        `threshold`, and "soft" adds the matrix of all scores.
        `symmetrize`: joins the best source word of each target word with the best target word of each source word.
        `layers`, `heads`, `shifted`: the attention to average. With none of them, the best is found for each pair.
        """
        rule = Rule(output, threshold, symmetrize)
        check_count("batch_size", batch_size)
        scorer = self._method(method, layers, heads, shifted)
        source_texts, target_texts = _as_texts(sources, "source"), _as_texts(targets, "target")
        if len(source_texts) != len(target_texts):
            raise ValueError(f"There are {len(source_texts)} sources and {len(target_texts)} targets.")
        source_words, target_words = [*map(Words.of, source_texts)], [*map(Words.of, target_texts)]
        for row, sides in enumerate(zip(source_words, target_words, strict=True)):
            if (count := max(map(len, sides))) > MAX_WORDS:
                raise PairTooLong(row, f"has a side of {count} words, and the limit is {MAX_WORDS}. Split it.")

        if scorer is None:
            by_target = pmi_scores([words.strings for words in source_words], [words.strings for words in target_words])
            matrices = [matrix.T for matrix in by_target]
        else:
            fed = (
                map(_as_fed, source_texts, source_words, strict=True),
                map(_as_fed, target_texts, target_words, strict=True),
            )
            matrices = self._score(scorer, [*fed[0]], [*fed[1]], batch_size)
        results = []
        for source, target, matrix in zip(source_words, target_words, matrices, strict=True):
            links = rule.links(matrix, scorer.threshold if scorer else None)
            texts = source.text, target.text, source.strings, target.strings, source.spans, target.spans
            results.append(Alignment(*texts, links, link_scores(matrix, links), matrix if output == "soft" else None))
        return results

    def _method(self, name: str | None, *attention_options: Any) -> Method | None:
        """None stands for "pmi"."""
        if name is not None:
            check_choice("alignment method", name, METHODS)
        if name not in (None, "attention") and any(option is not None for option in attention_options):
            raise ValueError(f'layers, heads and shifted belong to the method "attention", not to "{name}".')
        if self.model is None and name not in (None, "pmi"):
            raise ValueError(f'The method "{name}" needs a model: use Aligner.from_pretrained.')
        return None if self.model is None or name == "pmi" else self._linker.method(name, *attention_options)

    def _score(self, method: Method, sources: list[Words], targets: list[Words], batch_size: int) -> list[np.ndarray]:
        pairs = encode_pairs(self._languages, *((targets, sources) if self._reversed else (sources, targets)))
        matrices = self._linker.score(self._backends.get(self._languages), method, pairs, batch_size)
        return [matrix.T for matrix in matrices] if self._reversed else matrices


def _as_texts(given: str | Iterable[Text], side: str) -> list[Text]:
    if isinstance(given, str):
        return [given]
    if not isinstance(given, Iterable):
        raise ValueError(f"The {side}s must be a list of strings or of lists of words, not {type(given).__name__}.")
    texts: list[Text] = []
    for number, text in enumerate(given, 1):
        parts = text if isinstance(text, str) or not isinstance(text, Iterable) else list(text)
        if not isinstance(parts, str) and not (isinstance(parts, list) and all(isinstance(w, str) for w in parts)):
            raise ValueError(f"The {side} of pair {number} is neither a string nor a list of strings.")
        if _SURROGATE.search(parts if isinstance(parts, str) else "".join(parts)):
            raise ValueError(f"The {side} of pair {number} is not valid Unicode: it holds a lone surrogate.")
        texts.append(parts)
    return texts


def _as_fed(text: Text, words: Words) -> Words:
    return words if isinstance(text, str) else Words.as_written(text)
