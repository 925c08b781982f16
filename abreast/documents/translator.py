"""Whole texts in, whole texts out, over any translator of sentences."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from abreast.documents.passages import Passage
from abreast.documents.plain import PlainTranslator
from abreast.documents.tagged import TaggedDocument
from abreast.tokenization.glossary import Glossary
from abreast.tokenization.languages import identify
from abreast.tokenization.marks import has_marks
from abreast.tokenization.numbers import NumberStyles
from abreast.tokenization.sentences import Splitter
from abreast.tokenization.vocabulary import Vocabulary
from abreast.translation import TranslateSentences, Translation

FORMATS = ("text", "html", "xml", "markdown")


class DocumentTranslator:
    """Keeps layout, protected spans and markup. It is cheap to build, and holds no state between calls."""

    def __init__(self, tokenizer: Any, src_lang: str | None, tgt_lang: str | None, max_source_tokens: int) -> None:
        identities = [identify(code) if code else None for code in (src_lang, tgt_lang)]
        source, target = (identity[0] if identity else None for identity in identities)
        self._language = source
        self._vocabulary = Vocabulary.of(tokenizer)
        self._numbers = NumberStyles(source, target)
        self._max_source_tokens = max_source_tokens

    def translate(
        self,
        texts: Sequence[str],
        translate_sentences: TranslateSentences,
        *,
        format: str = "text",
        glossary: Glossary | Mapping[str, str | None] | None = None,
        split_sentences: bool | Splitter = True,
        align: bool = False,
        choose_domain: Callable[[int, list[str]], str | None] | None = None,
    ) -> list[list[Translation]]:
        """The candidates for each text, best first. A text with nothing to translate has one: itself.

        If `translate_sentences` gives no links when asked, tags and dropped spans are placed by position.
        `choose_domain` is given each text's index and its sentences, without markup.
        """
        if format not in FORMATS:
            raise ValueError(f"Unknown format {format!r}. The formats are: {', '.join(FORMATS)}.")
        if isinstance(glossary, Mapping):
            glossary = Glossary(glossary)
        translator = PlainTranslator(
            translate_sentences,
            self._vocabulary,
            self._numbers,
            self._language,
            self._max_source_tokens,
            glossary,
            split_sentences,
        )
        documents = [
            translator.read(text)
            if format == "text" and not has_marks(text)
            else TaggedDocument(text, format, translator)
            for text in texts
        ]
        passages = [passage for document in documents for passage in _passages(document)]
        for index, document in enumerate(documents):
            sentences = [sentence for passage in _passages(document) for sentence in passage.sentences]
            domain = choose_domain(index, [sentence.text for sentence in sentences]) if choose_domain else None
            for sentence in sentences:
                sentence.align, sentence.domain = align or sentence.align, domain
        translated = iter(translator.translate(passages))
        results = [
            document.assemble([next(translated) for _ in document.passages])
            if isinstance(document, TaggedDocument)
            else [candidate.translation for candidate in next(translated)]
            for document in documents
        ]
        if not align:
            for candidates in results:
                for candidate in candidates:
                    candidate.links = None
        return results


def _passages(document: TaggedDocument | Passage) -> list[Passage]:
    return document.passages if isinstance(document, TaggedDocument) else [document]
