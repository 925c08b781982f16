"""`pipeline("translation")`, with the arguments and the results that it had in transformers 4."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import torch
from transformers import Pipeline, PreTrainedModel, PreTrainedTokenizerBase

from .engine.inference import check_translates, half_precision, load_model
from .sentences.translator import SentenceTranslator, Translator
from .tokenization.languages import task_languages
from .translation import Translation

Result = dict[str, Any]

_RESULT_OPTIONS = ("return_text", "return_tensors", "return_scores")
# Arguments of `pipeline()` and of stock pipelines that have done their work, or have none here.
_IGNORED_OPTIONS = ("local_files_only", "num_workers", "framework")
# How many texts of a stream are sorted by length together.
_STREAM_WINDOW = 512


@dataclass
class Checkpoint:
    """What `pipeline()` gets when it loads a model for us; the pipeline does the loading.

    `pipeline()` itself would answer an error by trying the stock class, which makes up any missing weights.
    """

    name: str
    options: dict[str, Any]
    device = None

    @classmethod
    def from_pretrained(cls, name: str, **options: Any) -> Self:
        return cls(name, options)


class TranslationPipeline(Pipeline):
    """Options given here are the defaults of every call. docs/translating.md lists them."""

    _load_tokenizer = True
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __init__(
        self,
        model: PreTrainedModel | Checkpoint,
        tokenizer: PreTrainedTokenizerBase,
        *,
        engine: str = "auto",
        **options: Any,
    ) -> None:
        may_halve = isinstance(model, Checkpoint) and model.options.get("dtype", "auto") == "auto"
        if isinstance(model, Checkpoint):
            model = load_model(model.name, **model.options)
        check_translates(model.config)
        super().__init__(model, tokenizer, **options)
        if may_halve and self.device.type == "cuda":
            model.to(half_precision(model))
        languages = dict(zip(("src_lang", "tgt_lang"), task_languages(self.task) or (), strict=False))
        self._options = {**languages, "batch_size": self._batch_size, **self._forward_params}
        self.translator = Translator(model, tokenizer, engine)
        if self._options.get("src_lang") and self._options.get("tgt_lang"):
            self([])  # So that a wrong option is reported now.

    def __call__(self, inputs: str | Iterable[str], *more: str, **options: Any) -> Any:
        """A text gives a list of its candidates. A list gives one result a text, or one list if several were asked for.

        Any other iterable is translated as it is read, and gives an iterator over each text's list of candidates.
        """
        options = {**self._options, **options.pop("generate_kwargs", {}), **self._sanitize_parameters(**options)[1]}
        shape = {name: options.pop(name) for name in _RESULT_OPTIONS if name in options}
        translate = self.translator.request(**options)

        def run(texts: Sequence[Any]) -> list[list[Result]]:
            for text in texts:
                if not isinstance(text, str):
                    raise TypeError(f"Only text can be translated, not {type(text).__name__}.")
            return [[_result(candidate, translate, **shape) for candidate in found] for found in translate(texts)]

        if more:
            inputs = [inputs, *more]  # type: ignore[list-item]
        if isinstance(inputs, list | tuple):
            results = run(inputs)
            return [found[0] for found in results] if (options.get("num_return_sequences") or 1) == 1 else results
        if isinstance(inputs, str | bytes | dict) or not (
            isinstance(inputs, Iterable) or hasattr(inputs, "__getitem__")
        ):
            return run([inputs])[0]
        return (found for texts in _windows(iter(inputs)) for found in run(texts))

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, {name: value for name, value in options.items() if name not in _IGNORED_OPTIONS}, {}

    def _whole_call_only(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("Call the pipeline itself: it batches across texts, so it has no steps for one text.")

    preprocess = _forward = postprocess = _whole_call_only

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Unlike the stock method, this copies no code, which would make loading need `trust_remote_code`."""
        self.model.save_pretrained(save_directory, **kwargs)
        self.tokenizer.save_pretrained(save_directory)


def _windows(texts: Iterator[str]) -> Iterator[list[str]]:
    while window := [*islice(texts, _STREAM_WINDOW)]:
        yield window


def _result(
    translation: Translation,
    translate: SentenceTranslator,
    return_text: bool | None = None,
    return_tensors: bool | None = None,
    return_scores: bool = False,
) -> Result:
    result: Result = {}
    if return_text or not return_tensors:
        result["translation_text"] = translation.text
    if return_tensors:
        [pieces] = translate.pair.pieces([translation.text], target=True)
        result["translation_token_ids"] = torch.tensor([*translate.pair.start, *pieces, translate.settings.ends[0]])
    if return_scores:
        result["score"] = translation.score
    if translation.warnings:
        result["warnings"] = translation.warnings
    return result
