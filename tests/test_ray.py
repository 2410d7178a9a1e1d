"""Prediction in other processes: on a real local Ray, and in `datasets.map`."""

import inspect
import pickle
import pkgutil
import socket

import datasets
import pandas as pd
import pyarrow.parquet as pq
import pytest
from toy import EXAMPLES, cli, python, toy_rows, write_csv

import newsclf
from newsclf.data.schema import Hints
from newsclf.inference.cluster import API_SERVER, _Worker

# Run by every Python that Ray starts. It logs each model that is unpickled, and refuses to reach beyond loopback.
WATCH = """
import os, sys

def watch(event, arguments):
    host = {"socket.connect": lambda: arguments[1][0], "socket.getaddrinfo": lambda: arguments[0]}.get(event, str)()
    outside = host not in ("", "/", None, "127.0.0.1", "::1", "localhost")
    if outside or (event == "pickle.find_class" and arguments[0] == "newsclf.inference.classifier"):
        with open(os.environ["WATCH_LOG"], "a") as log:
            print(f"outside {host}" if outside else "loaded", file=log)
    if outside:
        raise OSError("not loopback")

sys.addaudithook(watch)
"""


@pytest.fixture
def folder(tmp_path):
    """Five files, one of them empty, with cells that a reader which guesses types would change."""
    (tmp_path / "in").mkdir()
    for part, count in enumerate([300, 5, 0, 40, 7]):
        rows = [(f"00{part}{row}", "NA" if row == 3 else text) for row, (text, _) in enumerate(toy_rows(count, part))]
        if part % 2:
            pd.DataFrame(rows, columns=["id", "text"]).to_parquet(tmp_path / f"in/part-{part}.parquet")
        else:
            write_csv(tmp_path / f"in/part-{part}.csv", rows, ("id", "text"))
    return tmp_path / "in"


def on_ray(tmp_path, *arguments):
    pytest.importorskip("ray")
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    env = {"PYTHONPATH": tmp_path, "WATCH_LOG": tmp_path / "log", "HOME": tmp_path, "OMP_NUM_THREADS": 2}
    env = {name: str(value) for name, value in env.items()}
    return python("-m", "newsclf", "predict", *arguments, "--ray", "local", env=env)


def test_ray_writes_what_plain_predict_does(trained, folder, tmp_path):
    arguments = [trained("weighted_svm"), "--input", folder, "--top-k", 2, "--json", "--output"]
    plain = cli("predict", *arguments, tmp_path / "a.parquet")
    done = on_ray(tmp_path, *arguments, tmp_path / "b.parquet")
    assert (done.returncode, done.stdout) == (0, plain.stdout), done.stderr
    notes = [line for line in done.stderr.splitlines() if " I " not in line]  # Ray's core names its token and log level
    assert notes == plain.stderr.replace("a.parquet", "b.parquet").splitlines()
    assert pq.read_table(tmp_path / "b.parquet") == pq.read_table(tmp_path / "a.parquet")
    assert len(plain.stdout.splitlines()) == 352
    assert (tmp_path / "log").read_text().splitlines() in (["loaded"], ["loaded"] * 2)


def test_ray_still_starts_its_api_server_where_we_hold_it_back():
    pytest.importorskip("ray")
    owner, _, method = API_SERVER.rpartition(".")
    node = pkgutil.resolve_name(owner)
    assert f"self.{method}(" in inspect.getsource(node.start_head_processes)
    assert inspect.getsource(node).count(f"services.{method}(") == 1
    assert f"services.{method}(" in inspect.getsource(getattr(node, method))


def test_a_worker_hands_back_a_bad_file_as_a_message(trained, folder):
    (folder / "part-3.parquet").write_bytes((folder / "part-3.parquet").read_bytes()[:-20])
    worker = _Worker(lambda: newsclf.load(trained("weighted_svm")), ["text"], Hints(), None, {"top_k": None})
    for name, message in {"part-3.parquet": "part-3.parquet is damaged", "gone.csv": "cannot see"}.items():
        (table,) = worker({"item": [str(folder / name)]})
        assert message in str(pickle.loads(table["result"][0].as_py()))


def test_mistakes_are_found_before_ray_starts(trained, folder):
    pytest.importorskip("ray")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for message, arguments in {
            "No Ray cluster answers": ["--input", folder, "--ray", f"127.0.0.1:{silent.getsockname()[1]}"],
            "HOST:PORT": ["--input", folder, "--ray", "lokal"],
            "no text column": ["--input", folder, "--text", "body", "--ray", "local"],
            "is neither": ["--input", "-", "--ray", "local"],
            "works on files": ["a text", "--ray", "local"],
        }.items():
            done = cli("predict", trained("weighted_svm"), *arguments)
            assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize("kind", ["weighted_svm", "blend"])
def test_a_classifier_works_in_datasets_map(kind, trained):
    classifier = newsclf.load(trained(kind))
    data = datasets.Dataset.from_dict({"text": list(EXAMPLES.values()) * 4})
    mapped = data.map(lambda batch: {"topic": classifier.predict(batch["text"])}, batched=True, num_proc=2)
    assert mapped["topic"] == list(EXAMPLES) * 4
