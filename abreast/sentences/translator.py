"""A model, its tokenizer and one set of options, as a function from sentences to translations."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from transformers import GenerationConfig, PreTrainedModel, PreTrainedTokenizerBase

from ..alignment.linker import Linker
from ..engine.backend import OnnxBackend
from ..engine.batching import run_batches
from ..engine.identity import stamp
from ..engine.inference import Backends, as_core, check_engine
from ..modeling.backend import Backend
from ..modeling.batches import make_batches
from ..modeling.decoding import Hypothesis
from ..modeling.domain_choice import DomainChoice
from ..modeling.model import AbreastForTranslation
from ..modeling.search import search
from ..modeling.search_settings import (
    SearchSettings,
    apply_options,
    check_count,
    gather_options,
    source_limit,
    unsupported_options,
)
from ..modeling.segments_setup import require_segments
from ..modeling.shortlist import Shortlist, direction_of
from ..tokenization.languages import LanguagePair
from ..translation import Translation
from .attempts import Attempt, Attempts, Job
from .domains import PairDomains
from .stock import search_with_generate

DEFAULT_BATCH_SIZE = 32
_BULK_PER_CORE = 4  # Fewer sentences do as well in one batch, and need no second copy of the graphs.
# Segments sort their sentences anew, by the number of lanes and for redoing. So many batches fill those groups.
_POOLED_BATCHES = 8

Search = Callable[[Sequence[Sequence[int]], SearchSettings, Sequence[int]], list[list[Hypothesis]]]


class Translator:
    """What is shared by all requests to one model. It is thread-safe."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, engine: str = "auto") -> None:
        check_engine(engine)
        self.model = as_core(model).eval()
        self.defaults = model  # Its `generation_config` may be changed between requests.
        self.tokenizer, self.engine = tokenizer, engine
        self.backends = Backends(self.model, engine) if isinstance(self.model, AbreastForTranslation) else None
        self._shortlists = lru_cache(maxsize=16)(self._find_shortlist)
        self.linker = Linker(self.model) if self.backends else None
        self._domains = lru_cache(maxsize=1)(lambda version: DomainChoice(self.model))
        self._own_languages = self.model.config.own_languages() if self.backends else (None, None)
        self._pairs = lru_cache(maxsize=256)(self._make_pair)

    def __reduce__(self) -> tuple[Any, ...]:
        """Sessions and locks cannot be pickled, as `Dataset.map` needs. A copy opens its own."""
        return Translator, (self.defaults, self.tokenizer, self.engine)

    def _make_pair(self, languages: tuple[str | None, str | None, str | None], start: tuple[Any, ...]) -> LanguagePair:
        generation = GenerationConfig(**dict(zip(_START_OPTIONS, start, strict=True)))
        return LanguagePair(self.tokenizer, self.model.config, generation, *languages)

    def pair(self, src_lang: str | None, tgt_lang: str | None, prefix: str | None, generation: Any) -> LanguagePair:
        if src_lang is None and tgt_lang is None:
            src_lang, tgt_lang = self._own_languages
        return self._pairs((src_lang, tgt_lang, prefix), tuple(getattr(generation, name) for name in _START_OPTIONS))

    def _find_shortlist(self, pair: LanguagePair, choice: bool | str | Path) -> Shortlist | None:
        if choice is True:
            return Shortlist.bundled(self.model, direction_of(pair))
        return Shortlist.load(choice, self.model, direction_of(pair)) if choice else None

    def shortlist(self, pair: LanguagePair, choice: bool | str | Path | None) -> Shortlist | None:
        """By default the engine takes a bundled one, if there is one, and torch takes none."""
        assert self.backends is not None
        return self._shortlists(pair, self.backends.uses_onnx if choice is None else choice)

    def domains(self, pair: LanguagePair) -> PairDomains:
        """The router is built once, and again if a domain has been added or trained."""
        version = tuple(stamp(domain.token_counts) for domain in getattr(self.model, "domains", ()))
        return PairDomains(self._domains(version), pair)

    def request(self, **options: Any) -> SentenceTranslator:
        return SentenceTranslator(self, **options)


_START_OPTIONS = ("decoder_start_token_id", "bos_token_id", "forced_bos_token_id")


class SentenceTranslator:
    """A `TranslateSentences`. `options` are those of `generate`, on top of the checkpoint's `generation_config`."""

    def __init__(
        self,
        translator: Translator,
        *,
        src_lang: str | None = None,
        tgt_lang: str | None = None,
        prefix: str | None = None,
        num_segments: int | None = None,
        domain: str | None = None,
        batch_size: int | None = None,
        shortlist: bool | str | Path | None = None,
        truncation: bool | str | None = False,
        clean_up_tokenization_spaces: bool | None = False,
        generation_config: GenerationConfig | None = None,
        **options: Any,
    ) -> None:
        self.translator, model = translator, translator.model
        self.batch_size = DEFAULT_BATCH_SIZE if batch_size is None else batch_size
        check_count("batch_size", self.batch_size)
        self.truncate = truncation not in (None, False, "do_not_truncate")
        self._in_bulk = False

        asked = gather_options(generation_config, options)
        generation = copy.copy(translator.defaults.generation_config)
        # A checkpoint's own length limit would cut long sentences short.
        generation.max_length = generation.max_new_tokens = None
        arguments = apply_options(generation, asked)

        check_count("num_beams", asked.get("num_beams", 1))
        self.pair = translator.pair(src_lang, tgt_lang, prefix, generation)
        generation.decoder_start_token_id, generation.forced_bos_token_id = [*self.pair.start, None][:2]
        self.max_source_tokens = source_limit(model.config) - len(self.pair.source_lead + self.pair.source_tail)
        self._attempts = Attempts(self.pair, self.max_source_tokens, bool(clean_up_tokenization_spaces))

        self.domains, self.domain = translator.domains(self.pair), domain
        self.domains.check(domain)

        stock_only = [*unsupported_options(generation), *arguments]
        num_segments = self._count_segments(num_segments, generation, stock_only)
        if num_segments > 1 and "num_beams" not in asked:
            generation.num_beams = 1
        self._stock: Search | None = None
        if stock_only or translator.backends is None:
            if translator.engine == "onnx":
                cause = ", ".join(stock_only) or f"the model type {model.config.model_type!r}"
                raise ValueError(f'engine="onnx" does not support {cause}.')
            self._stock = partial(search_with_generate, model, generation=generation, arguments=arguments)
        if generation.do_sample:  # Any number of samples can be drawn without beams.
            generation = copy.copy(generation)
            generation.num_return_sequences = 1
        self.settings = SearchSettings.from_generation_config(generation, num_segments)
        if self._stock is None:
            chosen = translator.shortlist(self.pair, shortlist)
            self.settings = replace(self.settings, shortlist=chosen, batch_size=self.batch_size)
        elif shortlist:
            raise ValueError(f"A shortlist cannot be combined with {', '.join(stock_only) or 'this model type'}.")

    def _count_segments(self, asked: int | None, generation: GenerationConfig, stock_only: list[str]) -> int:
        model = self.translator.model
        if asked is None:
            # A model's own K gives way to options that only K=1 has.
            needs_one = stock_only or (generation.num_beams or 1) > (model.generation_config.num_beams or 1)
            asked = 1 if needs_one else getattr(model.config, "num_segments", 1)
        check_count("num_segments", asked)
        if asked > 1:
            if not isinstance(model, AbreastForTranslation):
                raise ValueError(f"The model type {model.config.model_type!r} has no segments.")
            if stock_only:
                raise ValueError(f"Segments cannot be combined with {', '.join(stock_only)}.")
            require_segments(model, asked)
        return asked

    def domain_indices(self, sentences: Sequence[str], domains: Sequence[str | None] | None = None) -> list[int]:
        """Each sentence's domain is its own name in `domains`, or else the request's."""
        named = zip([self.domain] * len(sentences) if domains is None else domains, sentences, strict=True)
        return [self.domains.index(self.domains.resolve(name, [text])) for name, text in named]

    def __call__(
        self, sentences: Sequence[str], *, align: bool = False, domains: Sequence[str | None] | None = None
    ) -> list[list[Translation]]:
        if not sentences:
            return []
        pair, limit = self.pair, self.max_source_tokens
        pieces = pair.pieces(sentences)
        if not self.truncate and (longest := max(map(len, pieces))) > limit:
            raise ValueError(f"A sentence has {longest} tokens, and this model's limit is {limit}.")
        sources = [pair.frame(tokens[:limit]) for tokens in pieces]
        jobs = [*map(Job, sentences, sources, self.domain_indices(sentences, domains), strict=True)]
        first = self._attempt(jobs, self.settings, align)
        best = self._attempts.improve(jobs, first, self.settings, self._attempt)
        if align:
            redone = (row for row, attempt in enumerate(best) if attempt is not first[row])
            self.add_links([(sentences[row], candidate) for row in redone for candidate in best[row].candidates])
        results = [attempt.candidates for attempt in best]
        for tokens, candidates in zip(pieces, results, strict=True):
            for candidate in candidates if len(tokens) > limit else ():
                candidate.warnings.append(
                    f"Only the first {limit} of the source's {len(tokens)} tokens were translated."
                )
        return results

    def _attempt(self, jobs: list[Job], settings: SearchSettings, align: bool = False) -> list[Attempt]:
        backend, batches, workers = self._plan([len(job.source) for job in jobs])
        run_search = partial(search, backend) if backend else self._stock
        assert run_search is not None

        def translate(batch: list[int]) -> list[Attempt]:
            own = [jobs[i] for i in batch]
            found = run_search([job.source for job in own], settings, [job.domain for job in own])
            attempts = [*map(partial(self._attempts.judge, backend, settings), own, found, strict=True)]
            if align:
                rows = [(row, candidate) for row, attempt in enumerate(attempts) for candidate in attempt.candidates]
                encoded = [(own[row].source, found[row][0].source_states) for row, _ in rows]
                self.add_links([(own[row].sentence, candidate) for row, candidate in rows], encoded, workers == 1)
            return attempts

        return run_batches(translate, batches, workers, pooled=_POOLED_BATCHES if settings.num_segments > 1 else 1)

    def add_links(
        self,
        pairs: list[tuple[str, Translation]],
        encoded: list[tuple[list[int], Any]] | None = None,
        alone: bool = True,
    ) -> None:
        """The links are those that aligning each pair afterwards would give. Other model types get none."""
        backends, linker = self.translator.backends, self.translator.linker
        if backends is None or linker is None or not pairs:
            return
        backend = backends.get(self.pair)
        if isinstance(backend, OnnxBackend) and not alone:
            backend = backend.single_threaded()
        texts = [(source, candidate.text) for source, candidate in pairs]
        for (_, candidate), links in zip(pairs, linker.link_texts(backend, self.pair, texts, encoded), strict=True):
            candidate.links = links

    def _plan(self, lengths: list[int]) -> tuple[Backend | None, list[list[int]], int]:
        """The back end, unless stock `generate` searches; the batches; and how many of them to run at once."""
        if self._stock is not None:
            return None, make_batches(lengths, self.batch_size), 1
        assert self.translator.backends is not None
        backend = self.translator.backends.get(self.pair, self.settings)
        cores = torch.get_num_threads()
        # The few sentences that follow a large call, to be redone, are not worth loading the graphs again.
        self._in_bulk = self._in_bulk or (cores > 1 and len(lengths) >= _BULK_PER_CORE * cores)
        if not isinstance(backend, OnnxBackend) or not self._in_bulk:
            return backend, make_batches(lengths, self.batch_size), 1
        return backend.single_threaded(), make_batches(lengths, self.batch_size, cores), cores
