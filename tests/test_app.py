"""The app as a Space serves it, over HTTP."""

import json
import os
import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from huggingface_hub import cached_assets_path
from serving import serving
from toy import EXAMPLES, python, toy_rows, write_csv

import newsclf
from newsclf.app import models

GUESS = "Work it out"  # what the first row is
LAUNCH = "import sys, newsclf.app; newsclf.app.launch(sys.argv[1:], in_space=True)"


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    folders = trained("cnn"), trained("logistic", True)
    with serving(tmp_path_factory.mktemp("space"), "-X", "importtime", "-c", LAUNCH, *folders) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    return Client(server.url, verbose=False, analytics_enabled=False)


def act(client, name, *values):
    """What the page gets back for one of its own events, as text."""
    index = next(event["id"] for event in client.config["dependencies"] if event["api_name"] == name)
    session, api = {"session_hash": "page"}, f"{client.src}gradio_api/queue"
    httpx.post(f"{api}/join", json={"data": values, "fn_index": index, **session}).raise_for_status()
    lines = httpx.get(f"{api}/data", params=session, timeout=60).text.split("\n")
    return json.dumps(next(json.loads(line[5:])["output"] for line in lines if '"process_completed"' in line))


def upload(server, name, content):
    return httpx.post(f"{server.url}gradio_api/upload", files={"files": (name, content)}).json()[0]


def file_data(path):
    return {"path": str(path), "meta": {"_type": "gradio.FileData"}}


def test_classify_agrees_with_the_model_on_any_text(client, trained):
    model = newsclf.load(trained("cnn"))
    for text in ("", "   ", "😀", "<script>{{ x }}", "goal " * 1000, EXAMPLES["Science"] * 400):
        answer, expected = client.predict(text, api_name="/classify"), model.predict_proba(text)[0]
        assert answer["label"] == model.predict(text)[0]
        assert answer["score"] == pytest.approx(expected.max(), abs=1e-5)
        found = {each["label"]: each["confidence"] for each in answer["confidences"]}
        assert found == pytest.approx(dict(zip(model.labels, expected, strict=True)), abs=1e-5)


def test_the_page_says_when_a_text_is_unlike_the_training_data(client):
    pages = [act(client, "show", text, "", "model") for text in (EXAMPLES["Sports"], "Access denied")]
    assert ["unlike the training data" in page for page in pages] == [False, True]


def test_each_model_has_an_endpoint_and_nothing_else_is_offered(client):
    assert set(client.view_api(return_format="dict")["named_endpoints"]) == {"/classify", "/classify_2"}
    answer = client.predict("cricket goal striker league, bank shares profit merger", api_name="/classify_2")
    assert sorted(answer["labels"]) == ["Business", "Sports"]


@pytest.mark.parametrize(
    ("text", "message"), [("a" * 1_000_001, "limit of 1,000,000"), (["a"], "one text")], ids=[0, 1]
)
def test_classify_refuses(client, text, message):
    with pytest.raises(AppError, match=message):
        client.predict(text, api_name="/classify")


def test_twenty_clients_at_once_get_their_own_answers(server, trained):
    texts, model = [text for text, _ in toy_rows(40, seed=3)], newsclf.load(trained("cnn"))

    def visit(number):
        visitor = Client(server.url, verbose=False, analytics_enabled=False)
        return [visitor.predict(text, api_name="/classify") for text in texts[2 * number : 2 * number + 2]]

    with ThreadPoolExecutor(20) as pool:
        answers = [answer for pair in pool.map(visit, range(20)) for answer in pair]
    assert [answer["label"] for answer in answers] == model.predict(texts)
    assert [answer["score"] for answer in answers] == pytest.approx(model.predict_proba(texts).max(1), abs=1e-5)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id;Text\r\n001;goal café\r\nNA;bank\r\n".encode("utf-16"), "Labels of 2 rows"),
        (b"id,text\n1,goal\n2,bank\n3,too,many\n4,orbit\n", "rows.csv: Line 4"),
        (b"id,text\n", "rows.csv has no rows"),
    ],
    ids=["utf-16", "ragged", "empty"],
)
def test_files_are_read_or_refused_by_their_own_name(server, client, content, expected):
    path = upload(server, "rows.csv", content)
    guessed = json.loads(act(client, "receive", file_data(path), GUESS, "model"))["data"][0]["value"]
    assert expected in act(client, "label_rows", file_data(path), guessed, GUESS, 0, ".csv", "model")


def test_the_visitor_can_say_that_the_first_row_is_data(server, client):
    path = file_data(upload(server, "rows.csv", b"id,text\n1,goal\n"))
    act(client, "receive", path, "Is data", "model")
    assert "Labels of 2 rows" in act(client, "label_rows", path, ["column_2"], "Is data", 0, ".csv", "model")


def test_only_the_visitors_own_upload_is_read(server, client, trained):
    theirs = Path(upload(server, "private.csv", b"text\nconfidential goal\n"))
    for path in (theirs.parent, theirs.parents[1], theirs.with_name("privat.csv")):
        assert "no longer here" in act(client, "label_rows", file_data(path), [], GUESS, 0, ".csv", "model")
    assert "data" not in json.loads(act(client, "label_rows", file_data(server.log), [], GUESS, 0, ".csv", "model"))
    assert "not addresses" in act(client, "receive", file_data(f"{server.url}config"), GUESS, "model")
    for path in (server.log, trained("cnn") / "config.json", theirs.parents[1]):
        assert httpx.get(f"{server.url}gradio_api/file={path}").status_code == 403


def test_a_space_has_no_train_tab_local_path_or_heavy_import(server, client, trained):
    tabs = [each["props"]["label"] for each in client.config["components"] if each["type"] == "tabitem"]
    assert tabs == ["Classify", "File", "Model", "Words"]
    assert not client.config["analytics_enabled"]
    assert client.config["max_file_size"] == 200 * 2**20
    assert str(trained("cnn").parent) not in httpx.get(server.url).text
    assert "Macro F1" in act(client, "describe", "model")
    assert "Micro F1" in act(client, "describe", "model (2)")
    assert "Nearest to" in act(client, "list_nearest", "goal", "cosine", "model")
    assert "no word vectors" in act(client, "list_nearest", "goal", "cosine", "model (2)")
    assert "scatter" in act(client, "draw_map", "", "2D (PCA)", "cosine", "model")
    imported = set(re.findall(r"\| +(\w+)$", server.log.read_text(), re.MULTILINE))
    assert "gradio" in imported
    assert not imported & {"torch", "transformers", "datasets"}


def test_a_busy_port_is_one_short_message(trained):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = python("-m", "newsclf", "demo", trained("cnn"), "--port", busy.getsockname()[1])
    assert result.returncode == 2
    assert "Choose another --port" in result.stderr and "Traceback" not in result.stderr


def test_a_multi_label_file_keeps_rows_that_reach_no_label(server, client):
    path = file_data(upload(server, "rows.txt", b"cricket goal striker league, bank shares profit merger\nzzz qqq\n"))
    columns = json.loads(act(client, "receive", path, GUESS, "model (2)"))["data"][0]["value"]
    summary, download = json.loads(act(client, "label_rows", path, columns, GUESS, 0.7, ".jsonl", "model (2)"))["data"]
    rows = [json.loads(line) for line in httpx.get(download["value"]["url"]).text.splitlines()]
    assert [sorted(row["predicted_label"]) for row in rows] == [["Business", "Sports"], []]
    assert "(no label)" in summary


def test_the_sample_is_trained_once_and_again_when_it_changes(tmp_path, monkeypatch, capsys):
    write_csv(tmp_path / "sample.csv", toy_rows())
    (tmp_path / "sample.yaml").write_text("data: {source: sample.csv}\nmodel: {kind: naive_bayes}")
    monkeypatch.setattr(models, "bundled", lambda folder: tmp_path)
    monkeypatch.setattr("huggingface_hub.cached_assets_path", partial(cached_assets_path, assets_dir=tmp_path))
    first, again = models.sample_model(), models.sample_model()
    write_csv(tmp_path / "sample.csv", toy_rows(seed=1))
    assert first == again != models.sample_model()
    assert capsys.readouterr().err.count("Training the sample model") == 2
    assert newsclf.load(first).predict(EXAMPLES["Sports"]) == ["Sports"]


def test_labelling_starts_without_training_a_network(tmp_path):
    data = write_csv(tmp_path / "inbox.csv", [row[:1] for row in toy_rows(30)], ["text"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", str(tmp_path / "home"))
        with serving(tmp_path, "-m", "newsclf", "label", data, "--class", "Sports", "--class", "Science") as server:
            log = server.log.read_text()
    assert "Serving the labelling page" in log and "sample" not in log
    (sample,) = (tmp_path / "home").rglob("sample")
    assert newsclf.load(sample).kind == "weighted_svm"


def test_a_restart_opens_on_the_newest_model_in_runs_unless_one_is_named(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(models, "sample_model", lambda _: trained("cnn"))
    for age, name in enumerate(("runs/inbox-labels/model-1", "runs/older", "runs/unfinished.partial/model"), 1):
        os.utime(shutil.copytree(trained("cnn"), tmp_path / name) / "config.json", (0, 100 - age))
    assert models.Models([], with_runs=True).names() == ["runs/inbox-labels/model-1", "runs/older", "model"]
    assert models.Models(["runs/older"], with_runs=True).names() == ["older", "runs/inbox-labels/model-1"]
    assert models.Models([]).names() == ["model"]
