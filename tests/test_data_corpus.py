"""Sources to a corpus: columns, labels, splits and checks."""

import dataclasses
import json
import os
import socket
import subprocess
import sys
from collections import Counter

import datasets
import pandas as pd
import pytest
from hub_stand_in import HubStandIn
from hypothesis import given, settings
from hypothesis import strategies as st

from newsclf.data import limits
from newsclf.data.corpus import load_corpus
from newsclf.data.labelled import load_labelled
from newsclf.data.schema import Schema
from newsclf.errors import NewsclfError
from newsclf.recipe.sections import DataSpec


def frame(labels=("Business", "Sports"), rows=40, start=0):
    return pd.DataFrame(
        {
            "text": [f"Story number {index} of the day" for index in range(start, start + rows)],
            "label": [labels[index % len(labels)] for index in range(rows)],
        }
    )


def load(data, seed=0, **spec):
    if isinstance(data, os.PathLike):
        return load_corpus(DataSpec(source=str(data), **spec), seed)
    return load_corpus(DataSpec(**spec), seed, data)


def pairs(split):
    labels = [tuple(label) if split.multi_label else label for label in split.row_labels()]
    return list(zip(split.texts.to_pylist(), labels, strict=True))


def sizes(corpus):
    return {name: len(split) for name, split in corpus.splits.items()}


def everything(corpus):
    return sorted(pair for split in corpus.splits.values() for pair in pairs(split))


def with_class_label(data, names):
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=names))
    return datasets.Dataset.from_dict(data.to_dict("list"), features=features)


@pytest.fixture
def as_csv(tmp_path):
    def as_csv(data, name="news.csv", **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data.to_csv(path, index=False, **options)
        return path

    return as_csv


def test_the_shape_of_a_corpus(as_csv, capsys):
    corpus = load(as_csv(frame().rename(columns=str.title)))
    assert sizes(corpus) == {"train": 34, "validation": 6}
    assert corpus.schema == Schema(["Business", "Sports"], False, ["Text"], "Label", {})
    assert Schema(**json.loads(json.dumps(dataclasses.asdict(corpus.schema)))) == corpus.schema
    train = corpus.splits["train"]
    assert train.texts.to_pylist() == list(frame()["text"][train.positions])
    assert corpus.hub_id is None
    assert "the text from 'Text', the label from 'Label'" in capsys.readouterr().err


@pytest.mark.parametrize("header", [["Class Index", "Title", "Description"], False])
def test_a_title_and_a_body_are_joined(as_csv, header):
    data = frame([1, 2, 3, 4])
    data = pd.DataFrame({"a": data["label"], "b": data["text"], "c": data["text"] + ", told at greater length"})
    corpus = load(as_csv(data, header=header), names={"1": "World", "2": "Sports", "3": "Business", "4": "Tech"})
    assert corpus.schema.labels == ["World", "Sports", "Business", "Tech"]
    assert everything(corpus)[0] == (f"{data['b'][0]} {data['c'][0]}", "World")
    assert len(everything(corpus)) == 40
    assert pairs(load_labelled(as_csv(data, header=header), corpus.schema))[1][1] == "Sports"


@pytest.mark.parametrize("story", ["今日鸡蛋价格稳定第{}期", "ሰላም ለዓለም ዜና {}", "ข่าวกีฬาวันนี้ {}", "Новости дня номер {}"])
def test_columns_are_found_by_content_in_any_script(as_csv, story):
    data = pd.DataFrame({"编号": range(40), "甲": ["体育", "财经"] * 20, "乙": map(story.format, range(40))})
    schema = load(as_csv(data)).schema
    assert (schema.text_columns, schema.label_column) == (["乙"], "甲")


@pytest.mark.parametrize(
    ("data", "spec", "message"),
    [
        (frame().rename(columns={"label": "category"}), {"label": "label"}, "'text', 'category'.*data.label"),
        (frame(), {"text": "body"}, "'text', 'label'.*data.text"),
        (frame().rename(columns={"label": "desk"}).assign(city=["a", "b"] * 20), {}, "'desk', 'city'.*--label"),
        (frame().rename(columns={"label": "topic"}).assign(sentiment="x"), {}, "'topic', 'sentiment'.*--label"),
        (frame()[["text"]], {}, "no label column"),
        (frame(["a"]), {}, "only one class, 'a'"),
        (frame(rows=0), {}, "no rows"),
        (frame().assign(text=" "), {}, "Every text .* is blank"),
        (frame([""]), {}, "No row has a label"),
        (frame(range(40)), {}, "different value"),
        (frame(rows=2), {}, "Too little data"),
        (frame(), {"classes": ["Sports", "Tech"]}, "data.classes has 'Tech'"),
        (frame([0, 1]), {"names": {"1": "a", "2": "b"}}, "data.names has '2'"),
    ],
)
def test_mistakes_get_a_message(as_csv, data, spec, message):
    with pytest.raises(NewsclfError, match=message):
        load(as_csv(data), **spec)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["NA", "null", "None", "001", "1"], ["001", "1", "NA", "None", "null"]),
        ([10, 5, 1, -1], ["-1", "1", "5", "10"]),
        (["Sports", "sports", "Sports", "sports ", "Sports", "Café", "Café", "Cafe\u0301"], ["Café", "Sports"]),
        (["Arts, Culture", "Food, Drink", "[urgent]"], ["[urgent]", "Arts, Culture", "Food, Drink"]),
    ],
)
def test_labels_stay_the_users_own(as_csv, labels, classes):
    corpus = load(as_csv(frame(labels)))
    assert (corpus.schema.labels, corpus.schema.multi_label, len(everything(corpus))) == (classes, False, 40)


def test_notes(as_csv, capsys):
    extra = [["Story number 0 of the day", "Sports"], ["Unlabelled", ""], ["Alone", "Rare"], ["x", "sports"]]
    extra += [["", "Sports"], ["", "Total"]]
    train = as_csv(pd.concat([frame(), pd.DataFrame(extra, columns=["text", "label"])]))
    corpus = load(train, test=str(as_csv(frame(["Sports", "New"], rows=2), "test.csv")))
    notes = capsys.readouterr().err
    for expected in ("1 row without a label", "'sports' into 'Sports'", "conflicting labels", "shares 2 texts"):
        assert expected in notes
    for expected in ("may not keep: 'Rare'", "errors: 'New'", "blank text in 1 row"):
        assert expected in notes
    assert sum(sizes(corpus).values()) == 46
    assert corpus.splits["test"].labels == [*corpus.schema.labels, "New"]


def test_class_label_names_and_their_integers(tmp_path):
    with_class_label(frame([0, 1, -1]), ["World", "Sports", "Unused"]).to_parquet(tmp_path / "news.parquet")
    schema = load(tmp_path / "news.parquet").schema
    assert (schema.labels, schema.aliases) == (["World", "Sports"], {"0": "World", "1": "Sports"})
    for labels in ([1, 0], ["sports", "WORLD"], [1.0, 0.0]):
        assert load_labelled(frame(labels, rows=2), schema).targets.tolist() == [1, 0]
    for labels in ([1, 2], ["pos", "neg"]):
        with pytest.raises(NewsclfError, match="but the classes are 'World', 'Sports'"):
            load_labelled(frame(labels), schema)


def test_classes_named_like_other_integers_are_not_shifted():
    data = with_class_label(frame([0, 1]), ["1", "2"])
    assert pairs(load_labelled(data, load(data).schema))[:2] == list(frame(["1", "2"], 2).itertuples(index=False))


def test_a_label_text_column_names_the_integers():
    data = frame([0, 1]).assign(label_text=["tech", "sport"] * 20)
    assert load(data).schema.labels == ["tech", "sport"]


@pytest.mark.parametrize(
    "labels",
    [
        [["a", "b"], ["a"], ["c", "b"]],
        ["['a', 'b']", "['a']", "['c', 'b']"],
        ['["a","b"]', "a", "['c' 'b']"],
        ["[a, b]", "[a]", "[c, b]"],
        ["a|b", "a", "c|b"],
        ["a, b", "a", "c, b"],
    ],
)
def test_a_list_of_labels_is_multi_label(labels):
    corpus = load(frame(labels))
    assert (corpus.schema.labels, corpus.schema.multi_label) == (["a", "b", "c"], True)
    assert {label for _, label in everything(corpus)} == {("a", "b"), ("a",), ("b", "c")}
    assert pairs(load_labelled(frame(["b;a", "z"], 2), corpus.schema))[1][1] == ("z",)


def test_an_empty_list_is_a_row_with_no_topic_but_null_is_unlabelled():
    assert Counter(label for _, label in everything(load(frame([["a"], ["b"], [], None])))) == {
        ("a",): 10,
        ("b",): 10,
        (): 10,
    }


@pytest.mark.parametrize(("first", "multi_label"), [("", False), ("__label__Sports ", True)])
def test_fasttext_is_multi_label_only_if_a_line_is(tmp_path, first, multi_label):
    (tmp_path / "a.txt").write_text(first + "".join(f"__label__{label} {text}\n" for text, label in frame().values))
    schema = load(tmp_path / "a.txt").schema
    assert (schema.labels, schema.multi_label) == (["Business", "Sports"], multi_label)


def test_hundreds_of_classes_but_not_past_the_limit(monkeypatch):
    assert len(load(frame(range(500), rows=1500)).schema.labels) == 500
    monkeypatch.setattr(limits, "MAX_CLASSES", 499)
    with pytest.raises(NewsclfError, match="more than 499 classes"):
        load(frame(range(500), rows=1500))


def test_a_folder_of_splits(as_csv, tmp_path):
    as_csv(frame(), "set/data/train-0.csv")
    as_csv(frame(start=40), "set/data/train-1.csv")
    as_csv(frame(rows=6, start=80), "set/data/news_dev.csv")
    as_csv(frame(rows=4, start=90), "set/data/test.csv.gz")
    (tmp_path / "set" / "README.md").write_text("About")
    corpus = load(tmp_path / "set")
    assert sizes(corpus) == {"train": 80, "validation": 6, "test": 4}
    assert pairs(load_labelled(tmp_path / "set", corpus.schema)) == pairs(corpus.splits["test"])


def test_a_test_file_without_labels_is_passed_over(as_csv, tmp_path):
    as_csv(frame(), "train.csv")
    as_csv(frame()[["text"]], "test.csv")
    as_csv(frame()[["label"]], "sample_submission.csv")
    assert list(load(tmp_path).splits) == ["train", "validation"]


@pytest.mark.parametrize("inside", ["", "train"])
def test_a_folder_for_each_class(tmp_path, inside):
    data = frame(["training", "sport", "tech"]).assign(text=lambda rows: rows["text"] + ",\nté")
    for index, (text, label) in enumerate(data.values):
        (tmp_path / inside / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / inside / label / f"{index}.txt").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / inside / "sport" / ".DS_Store").write_bytes(b"\0")
    assert everything(load(tmp_path)) == sorted(map(tuple, data.values))


def test_python_objects(tmp_path):
    dataset = with_class_label(frame([0, 1]), ["Business", "Sports"])
    splits = datasets.DatasetDict(train=dataset.shuffle(seed=1), test=dataset.select([3, 0]))
    splits.save_to_disk(tmp_path)
    assert everything(load(dataset)) == everything(load(frame().astype("category"))) == everything(load(frame()))
    for source in (splits, tmp_path):
        assert [label for _, label in pairs(load(source).splits["test"])] == ["Sports", "Business"]
    assert load(frame([1.0, float("nan"), 2.0])).schema.labels == ["1", "2"]
    assert load(frame([1, "a", None])).schema.labels == ["1", "a"]


def test_rows_classes_and_shares():
    corpus = load(frame("abcd", rows=400), rows=100, classes=["a", "C"], test_share=0.2, validation_share=0.25)
    assert sizes(corpus) == {"train": 60, "validation": 20, "test": 20}
    assert corpus.schema.labels == ["a", "c"]


def test_a_large_sorted_file_is_split_evenly_and_shuffled():
    corpus = load(frame("aaab", rows=48_000).sort_values("label"))
    assert Counter(corpus.splits["validation"].targets.tolist()) == {0: 1800, 1: 600}
    assert set(corpus.splits["train"].targets[:100]) == {0, 1}


def test_the_seed_decides_the_split():
    first, again, other = (pairs(load(frame(), seed).splits["validation"]) for seed in (1, 1, 2))
    assert first == again != other


CLASS = st.sampled_from("aaaabbcde")


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    rows=st.one_of(
        st.lists(st.tuples(st.integers(0, 25), label), max_size=50)
        for label in (CLASS, st.lists(CLASS, min_size=1, max_size=3, unique=True).map(sorted))
    ),
    share=st.floats(0.01, 0.99),
    seed=st.integers(0, 100),
)
def test_splits_lose_no_row_share_no_text_and_keep_every_class(rows, share, seed):
    multi_label = any(isinstance(label, list) for _, label in rows)
    rows = [*rows, *((100 + index, [label] if multi_label else label) for index, label in enumerate("aaaaaab"))]
    rows = [(f"Text {text}" if index % 2 else f"text {text} ", label) for index, (text, label) in enumerate(rows)]
    corpus = load(pd.DataFrame(rows, columns=["text", "label"]), seed, validation_share=share)
    expected = sorted((text, tuple(label) if multi_label else label) for text, label in rows)
    assert corpus.schema.labels == sorted({name for _, label in rows for name in label})
    parts = corpus.folds(3, seed)
    for each in (corpus, *parts):
        train, validation = ({text.lower().strip() for text, _ in pairs(split)} for split in each.splits.values())
        assert validation and not train & validation
        assert everything(each) == expected
        assert set(each.schema.labels) == {name for _, label in pairs(each.splits["train"]) for name in label}
    held = Counter(pair for fold in parts for pair in pairs(fold.splits["validation"]))
    assert held <= Counter(expected) and held.total() >= 4  # but for rows that a class cannot spare


@pytest.mark.parametrize("name", ["data/news.csv", "elsewhere/news.csv", "data/newz", "news", "./a/b", ""])
def test_a_mistyped_path_never_touches_the_network(as_csv, tmp_path, monkeypatch, name):
    as_csv(frame(), "data/new.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("used the network"))
    with pytest.raises(NewsclfError, match="no file or folder"):
        load_corpus(DataSpec(source=name), 0)


def test_a_hub_dataset_loads_and_is_cached_for_when_the_hub_is_down(tmp_path):
    with_class_label(frame([0, 1]), ["World", "Sports"]).to_parquet(tmp_path / "rows.parquet")
    content = (tmp_path / "rows.parquet").read_bytes()
    script = """
from newsclf.data.corpus import load_corpus
from newsclf.downloads import HubUnavailable
from newsclf.recipe.sections import DataSpec
for _ in range(2):
    corpus = load_corpus(DataSpec(source="owner/news"), 0)
    print(corpus.hub_id, *corpus.schema.labels, *map(len, corpus.splits.values()), flush=True)
    input()
try:
    load_corpus(DataSpec(source="owner/other"), 0)
except HubUnavailable as error:
    print(error)
"""
    with HubStandIn() as hub:
        hub.add("dataset", "owner/news", {"data/train-0.parquet": content, "data/test-0.parquet": content})
        environment = os.environ | hub.environment(tmp_path)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        client = subprocess.Popen([sys.executable, "-c", script], env=environment, cwd=tmp_path, **pipes)
        online = client.stdout.readline().strip()
    cached, missing = client.communicate("\n\n", timeout=30)[0].splitlines()
    assert online == cached == "owner/news World Sports 34 6 40"
    assert "cannot be reached" in missing
