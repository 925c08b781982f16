import csv
import gzip
import io
import json
import random

import datasets
import pytest

from abreast.files import read_corpus, read_glossary, read_lines, write_whole

PAIRS = [("Hello, world.", "Hallo, Welt."), ('She said "no".', "Sie sagte „nein“."), ("NA", "null"), ("007", "1,5")]


def read(path, **options):
    corpus = read_corpus(path, **{"src_lang": "en", "tgt_lang": "de", **options})
    return list(zip(corpus["source"], corpus["target"], strict=True))


def table(header, rows=PAIRS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


def json_lines(make):
    return "".join(json.dumps(make(*pair)) + "\n" for pair in PAIRS)


def save(folder, name, text):
    data = text.encode()
    (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return folder / name


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.jsonl", json_lines(lambda en, de: {"translation": {"de": de, "en": en}})),
        ("a.JSONL.gz", "\ufeff\n" + json_lines(lambda en, de: {"EN": en, "de_DE": de}).replace("\n", "\r\n\r\n")),
        ("a.json", json_lines(lambda en, de: {"source": en, "target": de})),
        ("a.csv", table(["en", "de"])),
        ("a.csv", "\ufeffOur corpus, v2\r\n\r\n" + table([" English", "German "], delimiter=";") + ";\r\n"),
        ("a.csv", table(["deu_Latn", "eng_Latn"], [pair[::-1] for pair in PAIRS], quoting=csv.QUOTE_ALL)),
        ("a.csv", table(["en", "de"], lineterminator="\r")),
        ("a.tsv", table(["Source", "Target"], delimiter="\t")),
        ("a.tsv.gz", "en\tde\n" + "".join(f"{en}\t{de}\n" for en, de in PAIRS)),
    ],
)
def test_files_as_people_save_them_give_the_same_pairs(tmp_path, name, text):
    assert read(save(tmp_path, name, text)) == PAIRS


def test_any_cells_survive_a_spreadsheet(tmp_path):
    rng = random.Random(0)
    for trial in range(60):
        separator = rng.choice(",;\t")
        cells = ["x" + "".join(rng.choices('ab ,;\t"\n\u2028é', k=rng.randrange(6))) + "x" for _ in range(8)]
        rows = list(zip(cells[::2], cells[1::2], strict=True))
        assert read(save(tmp_path, f"{trial}.csv", table(["en", "de"], rows, delimiter=separator))) == rows


def test_quotes_in_a_plain_tsv_are_text(tmp_path):
    rows = [('"Wait', '"Warte'), ('here."', 'hier."'), ('"Yes."', '"Ja."')]
    assert read(save(tmp_path, "a.tsv", "en\tde\n" + "".join(f"{en}\t{de}\n" for en, de in rows))) == rows


def test_parquet_and_saved_data_sets_keep_other_columns(tmp_path):
    rows = datasets.Dataset.from_list([{"translation": {"en": en, "de": de}, "Domain": "chat"} for en, de in PAIRS])
    rows.to_parquet(tmp_path / "a.parquet")
    datasets.DatasetDict({"dev": rows}).save_to_disk(tmp_path / "saved")
    assert read(tmp_path / "a.parquet") == read(tmp_path / "saved", split="dev") == PAIRS
    assert read_corpus(tmp_path / "a.parquet", src_lang="en", tgt_lang="de")[0]["domain"] == "chat"


def test_a_data_set_name_gets_the_configuration_for_the_languages(monkeypatch):
    rows = datasets.Dataset.from_list([{"translation": {"en": en, "de": de}} for en, de in PAIRS])
    monkeypatch.setattr(datasets, "get_dataset_config_names", lambda name: ["cs-en", "de-en"])
    monkeypatch.setattr(datasets, "load_dataset", lambda *names, split: {("wmt/wmt14", "de-en"): rows}[names])
    assert read("wmt/wmt14") == PAIRS


def test_parallel_files(tmp_path):
    source = save(tmp_path, "a.en", "One\u2028two\n\nThree\n\n\n")
    assert read(source, target_file=save(tmp_path, "a.de", "Eins\r\n\r\nDrei")) == [
        ("One\u2028two", "Eins"),
        ("Three", "Drei"),
    ]
    with pytest.raises(ValueError, match="a.en has 5 and .*b.de has 2"):
        read(source, target_file=save(tmp_path, "b.de", "Eins\nDrei\n"))
    assert read_corpus(source, src_lang="en", tgt_lang="de", need_target=False).column_names == ["source"]


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("a.jsonl", '{"en": "a", "de": "b"}\n{"en": "a",\n', "line 2: not JSON"),
        ("a.jsonl", '{"en": "a", "fr": "b"}\n', 'line 1: found en, fr; needs columns named "en" and "de"'),
        ("a.jsonl", '{"en": "a", "de": [1]}\n', 'line 1: "de" must be text'),
        ("a.csv", "en,de\nWell, yes,Ja\n", "line 2: 3 cells"),
        ("a.csv", 'en,de\n"Well,Ja\nNo,Nein\n', "line 2: badly quoted"),
        ("a.tsv", "Yes\tJa\n", "no header row"),
        ("a.csv", "en,de\n", "no sentences"),
        ("a.txt", "Yes\n", "give a target file"),
        ("a.parquet", "Yes\n", "not a whole Parquet file"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, name, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(save(tmp_path, name, text))


def test_unreadable_files_name_the_cause(tmp_path):
    (tmp_path / "latin.txt").write_bytes("ok\nGrüße\n".encode("latin-1"))
    (tmp_path / "cut.txt.gz").write_bytes(gzip.compress(b"line\n" * 100)[:-9])
    with pytest.raises(ValueError, match="line 2: not UTF-8"):
        list(read_lines(tmp_path / "latin.txt"))
    with pytest.raises(OSError, match="not a whole gzip file"):
        list(read_lines(tmp_path / "cut.txt.gz"))
    with pytest.raises(FileNotFoundError, match="missing.txt"):
        read("missing.txt")


def test_output_is_whole_or_absent_and_never_over_its_input(tmp_path):
    path = save(tmp_path, "out.txt", "old")
    with pytest.raises(KeyboardInterrupt), write_whole(path) as stream:
        stream.write("half")
        raise KeyboardInterrupt
    (tmp_path / "link").symlink_to(path)
    with pytest.raises(ValueError, match="also an input"), write_whole(tmp_path / "link", inputs=[path]):
        pass
    assert path.read_text() == "old" and len(list(tmp_path.iterdir())) == 2
    with write_whole(path) as stream:
        stream.write("new\r\n")
    assert path.read_bytes() == b"new\r\n"


@pytest.mark.parametrize(
    "text",
    [
        'source,Quelle\nAcme,\nyes sir,"ja, Herr"\n',
        "\ufeffsource;Quelle\r\n\r\nAcme\r\nyes sir;ja, Herr\r\n",
        "Terms 2027\nDE\tnote\tEN\nQuelle\tnoun\tsource\n\t\tAcme\nja, Herr\t\tyes sir\n",
        "English|German\nsource|Quelle\nAcme|\nyes sir|ja, Herr\n",
    ],
)
def test_glossary_files(tmp_path, text):
    entries = read_glossary(save(tmp_path, "terms.csv", text), src_lang="en", tgt_lang="de")
    assert entries == {"source": "Quelle", "Acme": None, "yes sir": "ja, Herr"}


@pytest.mark.parametrize(
    "text, cause",
    [("en,fr\nyes,oui\n", "found en, fr"), ("a,b\nc,d\na,e\n", "lines 1 and 3"), ("yes,ja, Herr\n", "more than 2")],
)
def test_ambiguous_glossaries_are_refused(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_glossary(save(tmp_path, "terms.csv", text), src_lang="en", tgt_lang="de")
