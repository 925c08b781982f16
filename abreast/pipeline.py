"""`pipeline("translation")`, with the arguments and the results that it had in transformers 4."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import batched
from typing import Any, Self

import torch
from transformers import Pipeline, PreTrainedModel, PreTrainedTokenizerBase

from .documents import DocumentTranslator
from .engine.inference import check_translates, default_device, half_precision, load_model
from .files import read_glossary
from .hub_cards.card import replace_blank_card
from .modeling.domain_choice import is_per_row, per_row
from .modeling.model import AbreastForTranslation
from .sentences.translator import Translator
from .tokenization.glossary import Glossary
from .tokenization.languages import LanguagePair, language_markers, task_languages
from .tokenization.marks import has_marks
from .translation import Link, Translation

Result = dict[str, Any]

# The other options belong to the search. `_progress` is told how many sentences were done, for the command line.
_OUR_OPTIONS = (
    *("return_text", "return_tensors", "return_scores", "return_alignment"),
    *("format", "glossary", "split_sentences", "domain", "_progress"),
)
# Arguments of `pipeline()` and of stock pipelines that have done their work, or have none here.
_IGNORED_OPTIONS = ("local_files_only", "num_workers", "framework")
# How many texts of a stream are sorted by length together.
_STREAM_WINDOW = 512
_RELINKED_SHARE = 0.8
_RELINKED_CHARACTERS = 500  # A longer text is linked better sentence by sentence.
_SENTENCE_WINDOW = 4096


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
        if options.get("device") is None and not getattr(model, "hf_device_map", None):
            options["device"] = default_device(engine) if model.device.type == "cpu" else model.device
        super().__init__(model, tokenizer, **options)
        if may_halve and self.device.type == "cuda":
            model.to(half_precision(model))
        languages = dict(zip(("src_lang", "tgt_lang"), task_languages(self.task) or (), strict=False))
        self._options = {**languages, "batch_size": self._batch_size, **self._forward_params}
        if isinstance(self._options.get("glossary"), Mapping):
            self._options["glossary"] = Glossary(self._options["glossary"])
        self.translator = Translator(model, tokenizer, engine)
        self._markers = language_markers(tokenizer, model.config)
        if self._options.get("src_lang") and self._options.get("tgt_lang"):
            self([])  # So that a wrong option is reported now.

    def __call__(self, inputs: str | Iterable[str], *more: str, **options: Any) -> Any:
        """A text gives a list of its candidates. A list gives one result a text, or one list if several were asked for.

        A generator or a torch data set is translated as it is read, and gives an iterator over each text's candidates.
        """
        options = {**self._options, **options.pop("generate_kwargs", {}), **self._sanitize_parameters(**options)[1]}
        if more:
            inputs = [inputs, *more]  # type: ignore[list-item]
        if isinstance(inputs, str | bytes | dict) or not isinstance(inputs, Iterable | torch.utils.data.Dataset):
            return self._run([inputs], options)[0]
        if isinstance(inputs, Sized) and not isinstance(inputs, torch.utils.data.Dataset):
            return [found[0] if len(found) == 1 else found for found in self._run([*inputs], options)]
        domain = options.get("domain")
        is_listed = is_per_row(domain)
        self._run([], options | {"domain": [] if is_listed else domain})  # So that a wrong option is reported now.
        return self._stream(iter(inputs), options, is_listed)  # type: ignore[arg-type]

    def _stream(self, texts: Iterator[str], options: dict[str, Any], is_listed: bool) -> Iterator[list[Result]]:
        done = 0
        for window in batched(texts, _STREAM_WINDOW, strict=False):
            own = {"domain": options["domain"][done : done + len(window)]} if is_listed else {}
            yield from self._run([*window], options | own)
            done += len(window)
        per_row(options.get("domain"), done)  # Too many names are as wrong as too few.

    def _run(self, texts: list[Any], options: dict[str, Any]) -> list[list[Result]]:
        """Where no option names the target language, a text may begin with the model's own marker for it."""
        markers = {} if options.get("tgt_lang") or options.get("prefix") is not None else self._markers
        groups: dict[tuple[str, int], list[int]] = {} if texts or markers else {("", 0): []}
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise TypeError(f"Only text can be translated, not {type(text).__name__}.")
            marker = next(filter(text.startswith, markers), "")
            skipped = len(text) - len(text[len(marker) :].lstrip(" ")) if marker else 0
            groups.setdefault((marker, skipped), []).append(index)
        results: dict[int, list[Result]] = {}
        domains = per_row(options.get("domain"), len(texts))
        for (marker, skipped), indices in groups.items():
            call = _Call(self.translator, options | markers.get(marker, {}))
            found = call([texts[index][skipped:] for index in indices], [domains[index] for index in indices], skipped)
            results.update(zip(indices, found, strict=True))
        return [results[index] for index in range(len(texts))]

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, {name: value for name, value in options.items() if name not in _IGNORED_OPTIONS}, {}

    def _whole_call_only(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("Call the pipeline itself: it batches across texts, so it has no steps for one text.")

    preprocess = _forward = postprocess = _whole_call_only

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Unlike the stock method, this copies no code, which would make loading need `trust_remote_code`."""
        self.model.save_pretrained(save_directory, **kwargs)
        self.tokenizer.save_pretrained(save_directory)

    def _upload_modified_files(self, working_dir: str, repo_id: str, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self.model, AbreastForTranslation):
            languages = [self._options.get(name) for name in ("src_lang", "tgt_lang")]
            replace_blank_card(working_dir, self.model.config, repo_id, languages)
        return super()._upload_modified_files(working_dir, repo_id, *args, **kwargs)


class _Call:
    """One call's options, as a function from texts to the results for each."""

    def __init__(self, translator: Translator, options: dict[str, Any]) -> None:
        self._translator, self._options = translator, options
        search = {name: value for name, value in options.items() if name not in _OUR_OPTIONS}
        self._sentences = translator.request(**search)
        if not is_per_row(options.get("domain")):
            self._sentences.domains.check(options.get("domain"))
        generation = options.get("generation_config") or translator.defaults.generation_config
        self.count = options.get("num_return_sequences") or generation.num_return_sequences or 1
        self._samples = bool(options.get("do_sample", generation.do_sample))
        self._linked: dict[tuple[str, str], list[Link] | None] = {}  # By sentence and translation.
        pair = self._sentences.pair
        self._translate = partial(
            DocumentTranslator(
                translator.tokenizer, pair.src_lang, pair.tgt_lang, self._sentences.max_source_tokens
            ).translate,
            translate_sentences=self._translate_sentences,
            format=options.get("format") or "text",
            glossary=_open_glossary(options.get("glossary"), pair),
            split_sentences=options.get("split_sentences", True),
            align=bool(options.get("return_alignment")),
        )

    def __call__(self, texts: list[str], domains: list[Any], skipped: int) -> list[list[Result]]:
        """`skipped` is the length of the marker that was taken off each text."""
        known, routed = self._sentences.domains, {}

        def choose_domain(index: int, sentences: list[str]) -> str | None:
            name = known.resolve(domains[index], sentences)
            if known.choice.is_auto(domains[index]):
                routed[index] = name
            return name

        found = self._relinked(texts, self._translate(texts, choose_domain=choose_domain))
        results = [self._results(best, skipped) for best in found]
        for index, name in routed.items():
            for result in results[index]:
                result["domain"] = name
        return results

    def _relinked(self, texts: list[str], results: list[list[Translation]]) -> list[list[Translation]]:
        """A short text that was split or rewritten for the model is linked again whole, as the aligner would do."""
        linked, self._linked = self._linked, {}
        if self._options.get("return_alignment") and (self._options.get("format") or "text") == "text":
            short = (row for row, text in enumerate(texts) if len(text) <= _RELINKED_CHARACTERS and not has_marks(text))
            pairs = [(texts[row], candidate) for row in short for candidate in results[row]]
            by_sentence = [own.links or [] for _, own in pairs]
            for text, own in pairs:
                own.links = linked.get((text, own.text))
            self._sentences.add_links([(text, own) for text, own in pairs if own.links is None])
            for (_, own), links in zip(pairs, by_sentence, strict=True):
                # Read whole, like sentences are easily confused, and their words are then left without links.
                if len(own.links or ()) < _RELINKED_SHARE * len(links):
                    own.links = links
        return results

    def _translate_sentences(
        self, sentences: Sequence[str], *, align: bool, domains: Sequence[str | None]
    ) -> list[list[Translation]]:
        found = self._translate_each_once(sentences, align, domains)
        if align:
            for text, best in zip(sentences, found, strict=True):
                self._linked |= {(text, own.text): own.links and [*own.links] for own in best}
        return found

    def _translate_each_once(
        self, sentences: Sequence[str], align: bool, domains: Sequence[str | None]
    ) -> list[list[Translation]]:
        """Translates a repeated sentence once, and a long document a window at a time."""
        if self._samples:
            return self._sentences(sentences, align=align, domains=domains)
        jobs = [*zip(sentences, domains, strict=True)]
        found: dict[tuple[str, str | None], list[Translation]] = {}
        for window in batched(dict.fromkeys(jobs), _SENTENCE_WINDOW, strict=False):
            texts, names = zip(*window, strict=True)
            found.update(zip(window, self._sentences(texts, align=align, domains=names), strict=True))
            if report := self._options.get("_progress"):
                report(len(window))
        return [found[job] for job in jobs]

    def _results(self, candidates: list[Translation], skipped: int) -> list[Result]:
        padding = candidates[-1:] * (self.count - len(candidates))  # A text with no words has one translation.
        return [self._result(candidate, skipped) for candidate in candidates + padding]

    def _result(self, translation: Translation, skipped: int) -> Result:
        options, pair = self._options, self._sentences.pair
        result: Result = {}
        if options.get("return_text") or not options.get("return_tensors"):
            result["translation_text"] = translation.text
        if options.get("return_tensors"):
            [pieces] = pair.pieces([translation.text], target=True)
            result["translation_token_ids"] = torch.tensor([*pair.start, *pieces, self._sentences.settings.ends[0]])
        if options.get("return_scores"):
            result["score"] = translation.score
        if options.get("return_alignment"):
            result["alignment"] = [
                {"source": [end + skipped for end in link.source], "target": [*link.target], "score": link.score}
                for link in translation.links or ()
            ]
        if translation.warnings:
            result["warnings"] = [*translation.warnings]
        return result


def _open_glossary(glossary: Any, pair: LanguagePair) -> Glossary | None:
    if glossary is None or isinstance(glossary, Glossary):
        return glossary
    if isinstance(glossary, Mapping):
        return Glossary(glossary)
    if not isinstance(glossary, str | os.PathLike):
        raise ValueError(f"A glossary is a mapping or the path of a CSV or TSV file, not {type(glossary).__name__}.")
    status = os.stat(glossary) if os.path.exists(glossary) else None
    version = status and (status.st_ino, status.st_mtime_ns, status.st_size)
    return _read_glossary(os.fspath(glossary), pair.src_lang, pair.tgt_lang, version)


@lru_cache(maxsize=8)
def _read_glossary(path: str, src_lang: str | None, tgt_lang: str | None, version: object) -> Glossary:
    """`version` only keys the cache, so that a file is read again when it has changed."""
    return Glossary(read_glossary(path, src_lang=src_lang, tgt_lang=tgt_lang))
