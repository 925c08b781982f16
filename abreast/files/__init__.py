"""Reading the files that users bring, and writing results."""

from abreast.files.corpus import read_corpus
from abreast.files.glossaries import read_glossary
from abreast.files.streams import read_lines, write_whole

__all__ = ["read_corpus", "read_glossary", "read_lines", "write_whole"]
