"""`--threshold P --fallback MODEL`: a second opinion for the texts that a quick model is unsure of."""

import json
import pickle

import httpx
import pandas as pd
import pytest
from toy import EXAMPLES, TOPICS, cli, toy_rows, write_csv

import newsclf
from newsclf import NewsclfError

SURE, UNSURE = ["shares", "telescope", "cricket"], list(EXAMPLES.values())
TEXTS, LABELS = [f"{word}s {word}s zebra{word}" for word in SURE] + UNSURE, [*TOPICS] * 2


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    """A model that knows one made-up word of each class, and so is sure only of the first three texts."""
    rows = [
        (f"zebra{word} the number{number}", label)
        for number in range(40)
        for word, label in zip(SURE, TOPICS, strict=True)
    ]
    folder = tmp_path_factory.mktemp("quick")
    return newsclf.train(write_csv(folder / "rows.csv", rows), ["model.kind=logistic"], out=folder / "model").path


@pytest.fixture
def stock(trained, hub):
    """Someone else's classifier on the Hub, whose labels have no names."""
    files = {path.name: path.read_bytes() for path in trained("transformer").iterdir()}
    config = {
        key: value for key, value in json.loads(files["config.json"]).items() if key not in ("newsclf", "label2id")
    }
    config["id2label"] = {number: f"LABEL_{number}" for number in range(3)}
    hub.add("model", "others/news", files | {"config.json": json.dumps(config).encode()})
    return "others/news"


def test_only_unsure_texts_are_sent_on_and_each_keeps_a_label(quick, trained):
    classifier, slow = newsclf.load(quick), newsclf.load(trained("blend"))
    assert classifier.predict(TEXTS, threshold=0.8) == [*TOPICS, None, None, None]
    assert classifier.predict(TEXTS, threshold=0.8, fallback=slow) == LABELS
    assert classifier.predict(UNSURE[2], threshold=0.8, fallback=slow.path) == ["Sports"]
    records = newsclf.predict(quick, TEXTS, threshold=0.8, fallback=slow, top_k=3).records()
    assert [row["used_fallback"] for row in records] == [False] * 3 + [True] * 3
    mixed = classifier.predict_proba(UNSURE) ** 0.3 * slow.predict_proba(UNSURE) ** 0.7
    expected = [*classifier.predict_proba(TEXTS[:3]).max(1), *mixed.max(1) / mixed.sum(1)]
    assert [row["score"] for row in records] == pytest.approx(expected, abs=1e-4)


def test_a_file_says_which_rows_were_sent_on(quick, trained, tmp_path):
    inbox = write_csv(tmp_path / "inbox.csv", enumerate([*TEXTS, " "]), ["id", "text"])
    options = ["--input", inbox, "--output", tmp_path / "out.csv", "--threshold", 0.8]
    done = cli("predict", quick, *options, "--fallback", trained("blend"))
    assert "Asked the fallback about 3 of 7 rows" in done.stderr
    table = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert table["predicted_label"].tolist() == [*LABELS, ""]
    assert table["used_fallback"].tolist() == [False] * 3 + [True] * 3 + [False]
    assert "7 rows, 4 with no label" in cli("predict", quick, *options).stderr  # the flag is no reason to keep the file


def test_a_novel_text_is_turned_away_and_not_sent_on(quick, trained):
    (record,) = newsclf.predict(quick, UNSURE[:1], threshold=0.8, fallback=trained("blend"), max_novelty=0.9)
    assert (record["label"], record["used_fallback"]) == (None, False)


def test_any_hub_classifier_can_be_the_fallback_once_its_labels_are_matched(quick, stock):
    command = ["predict", quick, *TEXTS, "--threshold", 0.8, "--fallback", stock]
    assert "'LABEL_2', and none is 'Business'" in cli(*command).stderr
    renamed = {f"LABEL_{number}": label for number, label in enumerate(TOPICS)}
    done = cli(*command, *(f"--fallback-label={old}={new}" for old, new in renamed.items()))
    assert [line.split("\t")[0] for line in done.stdout.splitlines()] == LABELS
    sent = pickle.loads(pickle.dumps(newsclf.load(quick).falling_back(stock, 0.8, renamed)))  # as Ray does
    assert sent.model.labels == [*renamed]


def test_several_labels_a_text(trained):
    first, second = (newsclf.load(trained(kind, multi_label=True)) for kind in ("logistic", "blend"))
    texts, labels = zip(*toy_rows(30, seed=1, multi_label=True), strict=True)
    assert first.predict(texts, threshold=0.5, fallback=second) == first.predict(texts)
    found = newsclf.predict(first, texts, threshold=1, fallback=second).records()
    assert sum(row["used_fallback"] for row in found) > 20
    assert sum(sorted(row["labels"]) == wanted for row, wanted in zip(found, labels, strict=True)) > 24


def test_the_service_asks_it_too(quick, trained, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with newsclf.serve(newsclf.load(quick), threshold=0.8, fallback=trained("blend"), port=0) as service:
        found = httpx.post(f"{service.url}/classify", json={"texts": TEXTS}).json()["predictions"]
        assert found == newsclf.predict(quick, TEXTS, threshold=0.8, fallback=trained("blend")).records()
        assert httpx.post(f"{service.url}/predict", json={"inputs": UNSURE[2]}).json()[0]["label"] == "Sports"
        assert "newsclf_fallback_texts_total 4.0" in httpx.get(f"{service.url}/metrics").text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fallback": "runs/none"}, "--threshold"),
        ({"fallback": "./none", "threshold": 0.9}, "no model folder './none'"),
        ({"fallback_labels": {"a": "b"}}, "--fallback"),
    ],
)
def test_mistakes_are_named(quick, options, message):
    for call in (newsclf.load(quick).predict, lambda _, **options: newsclf.serve(quick, port=0, **options)):
        with pytest.raises(NewsclfError, match=message):
            call(TEXTS, **options)
