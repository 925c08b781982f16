"""The `abreast` command. It lives beside the package so that `--help` does not wait for torch to load."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from .arguments import make_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs `abreast.cli.<command>.run(arguments)`, and turns bad input into one line and an exit status."""
    parser = make_parser()
    arguments, rest = parser.parse_known_args(argv)
    if hasattr(arguments, "rest"):
        arguments.rest = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        import_module("abreast.cli.common").delay_progress_bars()
        import_module(f"abreast.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError) as error:
        print(f"abreast: error: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
