"""Labels as people and annotation tools write them. Each file is trained on, evaluated on and predicted on."""

import csv
import io
import json
import tempfile
import zipfile

import datasets
import pandas as pd
import pytest
from toy import cli, toy_rows, write_csv

from newsclf.data.guessing.columns import find_text_columns, join_text
from newsclf.data.labelled import read_labelled
from newsclf.data.reading import read_batches
from newsclf.errors import NewsclfError
from newsclf.recipe.sections import DataSpec

TEXTS = [f"The story that came in as number {word}" for word in ("one", "two", "three", "four", "five", "six")]
SINGLE = [("sport",), ("money",)] * 3
MULTI = [*SINGLE[:5], ("money", "sport")]
BINARY = [("sport",), ("not sport",)] * 3


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_csv(records):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(records[0]))
    writer.writeheader()
    writer.writerows(records)
    return out.getvalue()


def records(labels, make):
    return [{"text": text, **make(cell)} for text, cell in zip(TEXTS, labels, strict=True)]


def lines(labels, make):
    return "".join(make(text, cell) + "\n" for text, cell in zip(TEXTS, labels, strict=True))


def flags(cell):
    return {name: int(name in cell) for name in ("money", "sport")}


def annotation(*choices, question="topic", **more):
    result = [{"from_name": question, "to_name": "text", "type": "choices", "value": {"choices": choices}}]
    return {"completed_by": 1, "result": result if choices else [], "was_cancelled": False, **more}


def tasks(annotations, key="text"):
    common = {"predictions": [annotation("weather")], "drafts": [], "meta": {}, "project": 3}
    return json.dumps(
        [
            {"id": index, "data": {key: text, "id": 7, "category": "old"}, "annotations": each, **common}
            for index, (text, each) in enumerate(zip(TEXTS, annotations, strict=True))
        ]
    )


def annotation_rows(labels, dump=lambda cell: cell):
    """Label Studio's JSON-MIN and CSV, in which the third annotator always disagrees."""
    return [
        {"id": index, "text": text, "desk": dump({"choices": cell}) if len(cell) > 1 else cell[0]}
        | {"annotator": user, "annotation_id": 3 * index + user, "created_at": "2024-01-02T03:04:05Z", "lead_time": 1.5}
        for index, (text, chosen) in enumerate(zip(TEXTS, labels, strict=True))
        for user, cell in enumerate([("weather",), chosen, chosen])
    ]


def labelled(rows):
    return {
        rows.texts[row].as_py(): rows.labels.cells[code]
        for row, code in zip(rows.index, rows.labels.codes, strict=True)
    }


@pytest.fixture
def save(tmp_path):
    """A file; or from a dict of files, a folder or a zip file."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        elif name.endswith(".zip"):
            with zipfile.ZipFile(path, "w") as archive:
                for member, text in content.items():
                    archive.writestr(member, text)
        else:
            for member, text in content.items():
                save(f"{name}/{member}", text)
        return str(path)

    return save


BY_CLASS = {"sport": TEXTS[::2], "money": TEXTS[1::2]}
TABLES_BY_CLASS = {
    f"{name}.csv": as_csv([{"text": text, "subject": "ab"[row % 2]} for row, text in enumerate(texts)] * 2)
    for name, texts in BY_CLASS.items()
}
PRODIGY = records(SINGLE, lambda cell: {"label": cell[0], "answer": "accept", "meta": {"score": 0.4}})
NAMES = {"names": {"0": "money", "1": "sport"}}
# name: content, each text's labels, and any settings
FILES = {
    "multi-hot.jsonl": (jsonl(records(MULTI, lambda cell: {"labels": [*flags(cell).values(), 0]})), MULTI, NAMES),
    "multi-hot.csv": (
        as_csv(records(MULTI, lambda cell: {"label": "[{}. {}.]".format(*flags(cell).values())})),
        MULTI,
        NAMES,
    ),
    "columns.csv": (as_csv(records(MULTI, flags)), MULTI),
    "chosen-columns.csv": (
        as_csv(records(MULTI, lambda cell: {**flags(cell), "label": "x"})),
        MULTI,
        {"label": ["Sport", "money"]},
    ),
    "doccano.csv": (as_csv(records(MULTI, lambda cell: {"label": "#".join(cell)})), MULTI),
    "doccano.jsonl": (
        jsonl(records([*SINGLE[:5], ()], lambda cell: {"id": 1, "label": cell, "Comments": []})),
        [*SINGLE[:5], None],
    ),
    "doccano-multi.jsonl": (
        jsonl(records([(), *MULTI[1:]], lambda cell: {"id": 1, "label": cell, "Comments": []})),
        [None, *MULTI[1:]],
    ),
    "doccano-early.jsonl": (
        jsonl(records(SINGLE, lambda cell: {"annotations": [{"label": flags(cell)["sport"], "user": 1}]})),
        SINGLE,
        NAMES,
    ),
    "sharp.csv": (
        as_csv(records([("C#",), ("C",), ("F#",)] * 2, lambda cell: {"tags": cell[0]})),
        [("C#",), ("C",), ("F#",)] * 2,
    ),
    "aspects.csv": (
        as_csv(records([("A#X",), ("B#X",)] * 3, lambda cell: {"tags": cell[0]})),
        [("A#X",), ("B#X",)] * 3,
    ),
    "cats.jsonl": (jsonl(records(SINGLE, lambda cell: {"cats": flags(cell), "meta": {"id": "a"}})), SINGLE),
    "cats-multi.jsonl": (jsonl(records(MULTI, lambda cell: {"cats": dict.fromkeys(cell, 1.0)})), MULTI),
    "cats-one.jsonl": (jsonl(records(SINGLE, lambda cell: {"cats": {"sport": "sport" in cell}})), BINARY),
    "cats.csv": (as_csv(records(SINGLE, lambda cell: {"cats": flags(cell)})), SINGLE),
    "cats-pairs.json": (
        json.dumps([[text, {"cats": flags(cell)}] for text, cell in zip(TEXTS, SINGLE, strict=True)]),
        SINGLE,
    ),
    "cats-paragraphs.json": (
        json.dumps(
            [
                {
                    "id": 0,
                    "paragraphs": [
                        {"raw": text, "cats": [{"label": cell[0], "value": 1.0}]}
                        for text, cell in zip(TEXTS, SINGLE, strict=True)
                    ],
                }
            ]
        ),
        SINGLE,
    ),
    "prodigy.jsonl": (
        jsonl(
            [
                *PRODIGY[:4],
                PRODIGY[4] | {"answer": "Reject "},
                PRODIGY[5] | {"answer": "ignore"},
                PRODIGY[0] | {"label": "money", "answer": "reject"},
            ]
        ),
        [*SINGLE[:4], None, None],
    ),
    "prodigy-multi.jsonl": (jsonl([*PRODIGY, PRODIGY[5] | {"label": "sport"}]), MULTI),
    "prodigy-binary.jsonl": (
        jsonl(records(SINGLE, lambda cell: {"label": "sport", "answer": "accept" if "sport" in cell else "reject"})),
        BINARY,
    ),
    "prodigy-choice.jsonl": (
        jsonl(
            records([*SINGLE[:5], ()], lambda cell: {"options": [{"id": "sport"}], "accept": cell, "answer": "accept"})
        ),
        [*SINGLE[:5], None],
    ),
    "prodigy-choices.jsonl": (
        jsonl(records([(), *MULTI[1:]], lambda cell: {"accept": cell, "answer": "accept"})),
        [(), *MULTI[1:]],
    ),
    "studio.json": (
        tasks(
            [
                [annotation("sport"), annotation("money", was_cancelled=True)],
                [annotation("sport"), annotation("money"), annotation("money")],
                [annotation("money"), annotation("money"), annotation("sport", ground_truth=True)],
                [annotation("money"), annotation("sport")],
                [annotation(was_cancelled=True)],
                [],
            ],
            key="Meldung",
        ),
        [*SINGLE[:3], None, None, None],
    ),
    "studio-multi.json": (tasks([[annotation(*cell)] for cell in MULTI]), MULTI),
    "studio-min.json": (json.dumps(annotation_rows(MULTI)), MULTI),
    "studio.csv": (as_csv(annotation_rows(MULTI, json.dumps)), MULTI),
    "studio-single.csv": (as_csv(annotation_rows(SINGLE)), SINGLE),
    "commas.txt": (lines(MULTI, lambda text, cell: ", ".join(f"__label__{name}" for name in cell) + f" {text}"), MULTI),
    "spaced-comma.txt": (lines(SINGLE, lambda text, cell: f"__label__{cell[0]} , {text}"), SINGLE),
    "glued.txt": (lines(MULTI, lambda text, cell: "".join(f"__label__{name}," for name in cell) + text), MULTI),
    "prefix.csv": (lines(SINGLE, lambda text, cell: f'__label__{cell[0]},"{text}"'), SINGLE),
    "spill.csv": (
        "v1,v2,,,\n"
        + lines(
            SINGLE, lambda text, cell: f"{cell[0]},{text},{' and so it went on and on and on' * 3 * ('two' in text)},,"
        ),
        SINGLE,
    ),
    "label-first.txt": (lines(SINGLE, lambda text, cell: f"{cell[0]} {text}"), SINGLE, {"pattern": "label text"}),
    "label-last.txt": (lines(SINGLE, lambda text, cell: f"{text}@{cell[0]}"), SINGLE, {"pattern": "text@label"}),
    "corrected.csv": (
        as_csv(records(SINGLE, lambda cell: {"predicted_label": "sport", "predicted_score": 0.5, "checked": cell[0]})),
        SINGLE,
    ),
    "corrected-numbers.csv": (
        as_csv(
            [{"row": row, "text": text, "predicted_label": row // 3, "fix": row % 2} for row, text in enumerate(TEXTS)]
        ),
        SINGLE,
        {"names": {"0": "sport", "1": "money"}},
    ),
    "corrected-in-place.csv": (
        as_csv(records(SINGLE, lambda cell: {"predicted_label": cell[0], "predicted_score": 0.5})),
        SINGLE,
    ),
    "lines": ({f"{name}.txt": "\n\n".join(texts) for name, texts in BY_CLASS.items()}, SINGLE),
    "suffixes": ({f"stories.{name}": "\n".join(texts) for name, texts in BY_CLASS.items()}, SINGLE),
    "tables": (TABLES_BY_CLASS, SINGLE, {"label": "file"}),
    "lines.zip": ({f"news/{name}.txt": "\n".join(texts) for name, texts in BY_CLASS.items()}, SINGLE),
    "classes.zip": (
        {f"news/{cell[0]}/{text[-4:]}.txt": text for text, cell in zip(TEXTS, SINGLE, strict=True)}
        | {"__MACOSX/._news": ""},
        SINGLE,
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_its_own_labels_and_so_does_the_next_like_it(save, name):
    content, labels, *settings = FILES[name]
    path = save(name, content)
    train, given, schema, _ = read_labelled(DataSpec(source=path, test=path, **dict(*settings)))
    expected = {text: cell for text, cell in zip(TEXTS, labels, strict=True) if cell is not None}
    assert labelled(train) == labelled(given["test"]) == expected
    assert schema.multi_label == any(len(cell) != 1 for cell in expected.values())
    batches = list(read_batches(path, hints=schema.hints()))
    columns = find_text_columns(batches[0], remembered=schema.text_columns)
    assert {text for batch in batches for text in join_text(batch, columns).to_pylist()} == set(TEXTS)


PAIRS = [[text, cell[0]] for text, cell in zip(TEXTS, SINGLE, strict=True)]
TABLE = [{"text": text, "label": label} for text, label in PAIRS]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pairs.json", json.dumps({"odd_train": PAIRS[:1], "train": PAIRS[:4], "test": PAIRS[4:]})),
        ("records.json", json.dumps({"version": 2, "train": TABLE[:4], "test": TABLE[4:]}, indent=1)),
        ("splits.zip", {"set/train.csv": as_csv(TABLE[:4]), "set/test.csv": as_csv(TABLE[4:])}),
        (
            "set",
            {
                f"{split}_{name}.txt": "\n".join(texts[part])
                for name, texts in BY_CLASS.items()
                for split, part in (("train", slice(2)), ("test", slice(2, 3)))
            },
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_splits_inside_one_source(save, tmp_path, monkeypatch, name, content):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    train, given, *_ = read_labelled(DataSpec(source=save(name, content)))
    assert labelled(train) == dict(zip(TEXTS[:4], SINGLE, strict=False))
    assert labelled(given["test"]) == dict(zip(TEXTS[4:], SINGLE, strict=False))
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize(
    ("name", "content", "settings", "message"),
    [
        ("tables", TABLES_BY_CLASS, {}, "'file', 'subject'.*--label"),
        ("a.txt", FILES["label-last.txt"][0], {}, "data.pattern=text@label"),
        ("a.txt", FILES["label-last.txt"][0] + "No label\n", {"pattern": "text@label"}, "Line 7 does not fit"),
        ("a.json", tasks([[annotation("a"), annotation("b", question="tone")]] * 6), {}, "'topic', 'tone'.*--label"),
        (
            "a.csv",
            as_csv(records(SINGLE, lambda cell: {"a": 1, "b": cell[0]})),
            {"label": ["a", "b"]},
            "'b' holds 'sport'",
        ),
        (
            "a.csv",
            as_csv(records(SINGLE, lambda cell: {"predicted_label": cell[0], "fix": ""})),
            {},
            "'predicted_label', 'fix'",
        ),
        ("a.zip", {"a/train.csv": "text,label\na,b,c\n", "a/test.csv": ""}, {}, "^a.zip.a.train.csv: Line 2"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_the_data_leaves_open_is_asked(save, name, content, settings, message):
    with pytest.raises(NewsclfError, match=message):
        read_labelled(DataSpec(source=save(name, content), **settings))


def test_a_models_pattern_leaves_plain_lines_whole(save):
    schema = read_labelled(DataSpec(source=save("a.txt", FILES["label-first.txt"][0]), pattern="label text"))[2]
    assert next(read_batches(save("b.txt", "\n".join([*TEXTS, ""])), hints=schema.hints()))["text"].to_pylist() == TEXTS


def test_a_class_label_names_the_positions_of_a_multi_hot_list():
    names = datasets.List(datasets.ClassLabel(names=["money", "sport"]))
    data = datasets.Dataset.from_list(records(MULTI, lambda cell: {"labels": list(flags(cell).values())}))
    assert list(labelled(read_labelled(DataSpec(), data.cast_column("labels", names))[0]).values()) == MULTI


@pytest.mark.parametrize("kind", ["String", "Categorical", "List"])
def test_a_polars_frame(kind):
    polars = pytest.importorskip("polars")
    labels = (
        polars.Series(MULTI)
        if kind == "List"
        else polars.Series([cell[0] for cell in SINGLE], dtype=getattr(polars, kind))
    )
    train = read_labelled(DataSpec(), polars.DataFrame({"story": TEXTS, "desk": labels}))[0]
    assert labelled(train) == dict(zip(TEXTS, MULTI if kind == "List" else SINGLE, strict=True))


def test_label_columns_through_the_commands(tmp_path):
    names = ["Business", "Science", "Sports"]
    rows = [[text, *(int(name in labels) for name in names), 1] for text, labels in toy_rows(90, multi_label=True)]
    data, model = write_csv(tmp_path / "news.csv", rows, ["text", *names, "checked"]), tmp_path / "model"
    options = [f"--label={name}" for name in names]
    assert cli("train", data, "--preset=fast", "--out", model, *options).returncode == 0
    for given in ([], options):
        assert json.loads(cli("evaluate", model, data, "--json", *given).stdout)["accuracy"] > 0.8
    assert cli("check", data, "--output", tmp_path / "check.csv", *options).stdout.count("Science") >= 1
    assert cli("predict", model, "--input", data, "--output", tmp_path / "out.parquet").returncode == 0
    assert set(pd.read_parquet(tmp_path / "out.parquet")["predicted_label"].explode()) == set(names)
