"""Whole texts: sentences, protected spans, glossaries and markup, on top of a translator of sentences."""

from abreast.documents.projection import project_spans
from abreast.documents.translator import DocumentTranslator

__all__ = ["DocumentTranslator", "project_spans"]
