"""`abreast train METHOD`."""

from argparse import Namespace
from importlib import import_module


def run(arguments: Namespace) -> None:
    import_module(f".train_{arguments.method}", __package__).run(arguments.rest)
