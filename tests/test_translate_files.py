"""`abreast translate` on each kind of file."""

import json

import pytest
from transformers import pipeline

from abreast.cli import translate as command
from abreast_launcher import main


@pytest.fixture(scope="module")
def pipe():
    return pipeline("translation", model="google-t5/t5-small")


@pytest.fixture
def run(pipe, tmp_path, monkeypatch, capsys):
    """Gives the output file's text, or the message if the command fails."""
    monkeypatch.setattr(command, "open_pipeline", lambda arguments: pipe)
    monkeypatch.chdir(tmp_path)

    def run(name, content, *flags):
        (tmp_path / name).write_bytes(content.encode())
        if main(["translate", name, "--src-lang", "en", "--tgt-lang", "de", "--output", "out", *flags]) == 0:
            return (tmp_path / "out").read_bytes().decode()
        assert [path.name for path in tmp_path.iterdir()] == [name]
        assert (tmp_path / name).read_bytes() == content.encode()
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    "name, content, flags, expected",
    [
        ("a.txt", "\ufeffSize\r\n\r\n  Colour\u2028Weight", [], "Größe\r\n\r\n  Farbe\u2028Gewicht\n"),
        ("a.txt", "Size\n\n", ["--json"], '{"translation_text": "Größe"}\n{"translation_text": ""}\n'),
        ("a.md", "\ufeff# Size\r\n```\r\nSize\r\n```\r\n*Size*", [], "# Größe\r\n```\r\nSize\r\n```\r\n*Größe*"),
        ("a.md", "Size\n\n    Size\n", [], "Größe\n\n    Size\n"),
        ("a.jsonl", '"    Size"', ["--format", "markdown"], '{"translation_text": "    Size"}\n'),
        ("a.txt", "```\nSize\n```\n", ["--format", "markdown"], "```\nSize\n```\n"),
        ("a.HTML", "<p title='Size'>\n  Size\n</p>", [], "<p title='Size'>\n  Größe\n</p>"),
        ("a.txt", "<b>Size</b>\nWeight\n", ["--format", "xml"], "<b>Größe</b>\nGewicht\n"),
        (
            "a.xml",
            '<?xml version="1.0" encoding="ISO-8859-1"?>\n<a>Size</a>\n',
            [],
            '<?xml version="1.0" encoding="ISO-8859-1"?>\n<a>Gr&#246;&#223;e</a>\n',
        ),
        (
            "a.jsonl",
            '{"n": 1.10, "Text": "Size"}\r\n\n{"translation": {"en": "Weight"}}\n"Colour"\n',
            [],
            '{"n": 1.10, "Text": "Size", "translation_text": "Größe"}\n'
            '{"translation": {"en": "Weight"}, "translation_text": "Gewicht"}\n{"translation_text": "Farbe"}\n',
        ),
        (
            "a.jsonl",
            '{"a": {"b": "<p>Size"}}\n',
            ["--field", "a.b", "--format", "html"],
            '{"a": {"b": "<p>Size"}, "translation_text": "<p>Größe"}\n',
        ),
    ],
)
def test_files(run, name, content, flags, expected):
    assert run(name, content, *flags) == expected


def test_glossary_and_links(run, tmp_path):
    (tmp_path / "terms.tsv").write_text("size\tFormat\n")
    result = json.loads(run("a.txt", "  Size\n", "--glossary", "terms.tsv", "--align"))
    [link] = result["alignment"]
    assert (result["translation_text"], link["source"], link["target"]) == ("  Format", [2, 6], [2, 8])


@pytest.mark.parametrize(
    "name, content, flags, cause",
    [
        ("a.txt", "Size\n" + "x" * 10_000_000, [], "a.txt, line 2: the text runs for more than the limit of 100,000"),
        ("a.xml", "<a>" * 10_000, [], "a.xml: the markup is nested deeper than the limit of 1,000"),
        ("a.jsonl", '{"text": "Size"}\n{"title": "Size"}\n', [], "line 2: found title; name the one"),
        ("a.jsonl", '{"text": 1}\n', [], '"text" must be text'),
        ("a.csv", "Size,Weight\n", [], "csv files cannot be translated"),
        ("a.txt", "Size\n", ["--output", "./a.txt"], "also an input"),
        ("a.txt", "Size\n", ["--glossary", "terms.csv"], "cannot read terms.csv"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_the_cause_and_writes_nothing(run, name, content, flags, cause):
    assert cause in run(name, content, *flags)
