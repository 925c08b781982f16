"""Every command's arguments. Nothing here may import more than the standard library."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from typing import Any, NoReturn

DEFAULT_MODEL = "google-t5/t5-small"


class _Parser(ArgumentParser):
    def add_argument(self, *names: str, **options: Any) -> Any:
        """Also takes each flag with underscores, as Transformers' scripts spell them."""
        action = super().add_argument(*names, **options)
        for name in action.option_strings:
            self._option_string_actions[name[:2] + name[2:].replace("-", "_")] = action
        return action

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\n")


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number, 1 or more, not {text!r}")
    return int(text)


def indices(text: str) -> list[int]:
    return [int(index) for index in text.split(",")]


def add_checkpoint(parser: ArgumentParser, languages_required: bool = False) -> None:
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hub name or a folder (default: %(default)s)")
    parser.add_argument("--src-lang", required=languages_required, help="the source language, such as en")
    parser.add_argument("--tgt-lang", required=languages_required, help="the target language, such as de")


def add_model(parser: ArgumentParser, languages_required: bool = False) -> None:
    add_checkpoint(parser, languages_required)
    parser.add_argument("--engine", choices=["auto", "onnx", "torch"], default="auto", help="auto is int8 on a CPU")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    parser.add_argument("--batch-size", type=count, default=32, metavar="N", help="the most sentences in a batch")


def add_search(parser: ArgumentParser) -> None:
    parser.add_argument("--prefix", help="text to put before each source, in place of the model's own")
    parser.add_argument("--segments", type=count, metavar="K", help="write at most K segments of a sentence at once")
    parser.add_argument("--domain", metavar="NAME", help="one of the model's domains, or auto to choose for each text")
    parser.add_argument("--beams", type=count, metavar="N", help="beam size (default: the checkpoint's)")
    parser.add_argument("--shortlist", metavar="FILE", help="an output shortlist (default: a bundled one, if any)")
    parser.add_argument("--no-shortlist", dest="shortlist", action="store_false", default=None, help="use all tokens")


def _translate(parser: ArgumentParser) -> None:
    """translate text, Markdown, JSON Lines, HTML or XML, from a file or standard input"""
    parser.add_argument("file", nargs="?", metavar="FILE", help="a UTF-8 file (default: standard input)")
    parser.add_argument("--output", metavar="FILE", help="written whole or not at all (default: standard output)")
    add_model(parser)
    add_search(parser)
    parser.add_argument(
        "--format", choices=["text", "markdown", "jsonl", "html", "xml"], help="default: by the file's suffix"
    )
    parser.add_argument(
        "--field", metavar="NAME", help="the key to translate in JSON Lines, such as title or item.name"
    )
    parser.add_argument("--glossary", metavar="FILE", help="CSV or TSV: terms, and their translations if they have any")
    parser.add_argument("--no-split", action="store_true", help="each line is one sentence already")
    parser.add_argument("--align", action="store_true", help="add word links; implies --json")
    parser.add_argument("--json", action="store_true", help="write one JSON object a line")


def add_linking(parser: ArgumentParser) -> None:
    methods = ["head", "eam", "attention", "pd", "embedding", "pmi"]
    joins = ["intersection", "union", "grow-diag", "grow-diag-final", "grow-diag-final-and"]
    parser.add_argument("--method", choices=methods, help="how to align (default: the best that the model has)")
    parser.add_argument("--head", help="a trained alignment head: a folder, a Hub name, or no-gold")
    parser.add_argument("--hard", action="store_true", help="link each target word to its best source word")
    parser.add_argument("--threshold", type=float, metavar="SCORE", help="link the words that score above this")
    parser.add_argument("--symmetrize", choices=joins, help="join the best links of the two directions")
    for name in ("layers", "heads"):
        parser.add_argument(f"--{name}", type=indices, metavar="I,J", help=f"the attention {name} to average, from 0")
    parser.add_argument("--shifted", action=BooleanOptionalAction, help="read attention where a word is the input")


def _align(parser: ArgumentParser) -> None:
    """link the words of 'source ||| target' lines, and write links such as '0-0 1-2'"""
    parser.add_argument("file", nargs="?", metavar="FILE", help="words between spaces (default: standard input)")
    parser.add_argument("--output", metavar="FILE", help="written whole or not at all (default: standard output)")
    add_model(parser)
    parser.add_argument("--prefix", help="text to put before each source, in place of the model's own")
    add_linking(parser)
    parser.add_argument("--soft", action="store_true", help="write all the scores, as Marian does")
    parser.add_argument("--raw", action="store_true", help="the text is not tokenized: find its words; implies --json")
    parser.add_argument("--json", action="store_true", help="write words, offsets and scores, one object a line")
    parser.add_argument("--svg", metavar="FOLDER", help="also draw each pair; with --soft, as a heat map")


def _distill(parser: ArgumentParser) -> None:
    """write the model's translations of a corpus, for training; a stopped run resumes"""
    parser.add_argument("file", metavar="FILE", help="a text file, a corpus file or the name of a data set")
    parser.add_argument("--output", required=True, help="the JSON Lines file to write")
    parser.add_argument("--split", default="train", help="the split of a data set (default: %(default)s)")
    add_model(parser, languages_required=True)
    add_search(parser)


def _shortlist(parser: ArgumentParser) -> None:
    """make an output shortlist from parallel text, to speed up a model"""
    parser.add_argument("files", nargs="+", metavar="FILE", help="parallel corpora, such as `distill` writes")
    parser.add_argument("--output", required=True, help="the .safetensors file to write")
    add_checkpoint(parser, languages_required=True)
    parser.add_argument("--common", type=count, default=8192, metavar="N", help="tokens that every sentence may use")
    parser.add_argument("--per-token", type=count, default=8, metavar="N", help="more for each source token")


def _evaluate(parser: ArgumentParser) -> None:
    """score translations by BLEU, chrF, repetition and omission, or word links by AER"""
    parser.add_argument("file", metavar="FILE", help="a corpus file with references, or the name of a data set")
    parser.add_argument("--target-file", metavar="FILE", help="the references of a text file, line by line")
    parser.add_argument("--split", default="test", help="the split of a data set (default: %(default)s)")
    parser.add_argument("--translations", metavar="FILE", help="score these lines, and not the model")
    add_model(parser)
    add_search(parser)
    parser.add_argument("--gold", metavar="FILE", help="gold links, for AER; FILE then has 'source ||| target' lines")
    parser.add_argument("--gold-base", type=int, choices=[0, 1], default=0, help="the number of a gold first word")
    parser.add_argument("--links", metavar="FILE", help="score these links, and not the model's")
    add_linking(parser)
    parser.add_argument("--json", action="store_true", help="write the figures as one JSON object")


def _steps(parser: ArgumentParser) -> None:
    """show each line being translated, segment by segment and step by step"""
    parser.add_argument("file", nargs="?", metavar="FILE", help="one sentence a line (default: standard input)")
    add_model(parser)
    add_search(parser)


def _domains(parser: ArgumentParser) -> None:
    """draw each domain's BLEU on each domain's text, and the encoder's states before and after its transformation"""
    parser.add_argument("file", metavar="FILE", help="a corpus file with a domain column, or the name of a data set")
    parser.add_argument("--split", default="test", help="the split of a data set (default: %(default)s)")
    parser.add_argument("--output-dir", required=True, metavar="FOLDER", help="for bleu.svg and states.svg")
    add_model(parser)


def _train(parser: ArgumentParser) -> None:
    """train a part of the model; `abreast train METHOD --help` lists a method's flags"""
    methods = parser.add_subparsers(dest="method", required=True, metavar="METHOD")
    for name, summary in _METHODS.items():
        # The method's own parser reads the rest, since its flags are those of Seq2SeqTrainingArguments.
        methods.add_parser(name, help=summary, add_help=False).set_defaults(rest=[])


_METHODS = {
    "recoversat": "segments, from source text",
    "dtn": "domains, from parallel text with a domain column",
    "align": "word alignment, from parallel text",
}

# Each is run by the module of its name in `abreast.cli`.
_COMMANDS = {
    "translate": _translate,
    "align": _align,
    "distill": _distill,
    "shortlist": _shortlist,
    "train": _train,
    "evaluate": _evaluate,
    "steps": _steps,
    "domains": _domains,
}


def make_parser() -> ArgumentParser:
    parser = _Parser(prog="abreast", description="Fast, word-aligned translation with Transformers checkpoints.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_arguments in _COMMANDS.items():
        summary = add_arguments.__doc__
        add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser
