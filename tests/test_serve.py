"""`newsclf serve` and `export --format service`, with real servers on loopback."""

import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import numpy as np
import psutil
import pytest
from clean_environment import PYTHON, install
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError
from prometheus_client.parser import text_string_to_metric_families
from scipy.special import expit, softmax
from serving import serving
from toy import EXAMPLES, QUICK, cli, toy_rows, write_csv

import newsclf

TEXTS = [*EXAMPLES.values(), "", '100%s "quoted"\n\u2028 中文 😀']
KEY = "a-test-key"


@pytest.fixture(scope="module", autouse=True)
def environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("NEWSCLF_API_KEY", raising=False)
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(scope="module")
def model(trained):
    return trained("logistic")


@pytest.fixture(scope="module")
def client(model):
    with newsclf.serve(model, port=0, workers=2) as service, httpx.Client(base_url=service.url) as client:
        yield client


@pytest.fixture(scope="module")
def guarded(trained):
    """A multi-label model, behind a key and tight limits."""
    limits = {"max_body": 1000, "max_batch": 5, "max_queue": 1}
    with (
        newsclf.serve(trained("logistic", multi_label=True), port=0, workers=1, api_key=KEY, **limits) as service,
        httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {KEY}"}) as client,
    ):
        yield client


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def by_label(rows, labels):
    """[text, label] scores, from lists that must be sorted."""
    assert all(row == sorted(row, key=lambda item: -item["score"]) for row in rows)
    return np.array([[{item["label"]: item["score"] for item in row}[label] for label in labels] for row in rows])


def half_sent(url):
    """A request whose body lacks its last byte, which is `}`."""
    body, connection = json.dumps({"texts": TEXTS[:1]}).encode(), http.client.HTTPConnection(url.host, url.port)
    connection.request("POST", "/classify", body[:-1], {"Content-Length": len(body), "Authorization": f"Bearer {KEY}"})
    return closing(connection)


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_the_hubs_client_gets_the_models_probabilities(client, model):
    classifier, hub_client = newsclf.load(model), InferenceClient(str(client.base_url), token="hf_unused")
    found = [hub_client.text_classification(text) for text in TEXTS]
    assert by_label(found, classifier.labels) == pytest.approx(classifier.predict_proba(TEXTS), abs=1e-6)
    assert [item.label for item in hub_client.text_classification(EXAMPLES["Sports"], top_k=1)] == ["Sports"]
    logits = by_label([hub_client.text_classification(TEXTS[0], function_to_apply="none")], classifier.labels)
    assert softmax(logits, 1) == pytest.approx(classifier.predict_proba(TEXTS[0]), abs=1e-5)
    with pytest.raises(HfHubHTTPError, match="come from a softmax"):
        hub_client.text_classification(TEXTS[0], function_to_apply="sigmoid")
    assert len(client.post("/", json={"inputs": TEXTS[:2]}).json()) == 2  # here a list is a batch


def test_predict_tells_a_text_a_pair_and_a_batch_apart(client, model):
    classifier, (a, b) = newsclf.load(model), TEXTS[:2]
    replies = [client.post("/predict", json={"inputs": inputs, "truncate": True}).json() for inputs in (a, [a], [a, b])]
    replies += client.post("/predict", json={"inputs": [[a], [b], [a, b]]}).json()
    expected = classifier.predict_proba([a, a, f"{a} {b}", a, b, f"{a} {b}"])
    assert by_label(replies, classifier.labels) == pytest.approx(expected, abs=1e-6)


def test_requests_that_arrive_together_each_get_their_own_answer(client, model):
    texts = TEXTS + [text for text, _ in toy_rows(60, seed=3)]
    options = [{}, {"top_k": 2}, {"threshold": 0.9}, {"top_k": 10}, {"max_novelty": 0.5}, {}]
    requests = [{"texts": texts[at : at + at % 5]} | options[at % len(options)] for at in range(len(texts))]
    requests.append({"texts": [" ".join(texts) * 20] * 10})  # large enough for a thread
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda request: client.post("/classify", json=request).json(), requests))
    classifier = newsclf.load(model)
    assert [reply["predictions"] for reply in replies] == [newsclf.predict(classifier, **r).records() for r in requests]


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/classify", b'{"texts": ["cut', 400, "Invalid JSON"),
        ("/classify", b'{"texts": ["\xff"]}', 400, "Invalid JSON"),
        ("/classify", b"[]", 422, "'texts' is a list of strings"),
        ("/classify", b'{"texts": ["a", null]}', 422, "'texts' is a list of strings"),
        ("/classify", b'{"texts": [], "threshold": NaN}', 422, "from 0 to 1"),
        ("/classify", b'{"texts": [], "treshold": 0.5}', 422, "no field 'treshold'"),
        ("/predict", b'{"inputs": ["a", "b", "c"]}', 422, 'a batch [["a"], ["b"]]'),
        ("/predict", b'{"inputs": []}', 422, "a pair"),
        ("/", b'{"inputs": "a", "parameters": {"top_k": 0}}', 422, "top_k (from 1)"),
        ("/embed", b"{}", 404, "/docs lists the routes"),
    ],
)
def test_a_bad_request_is_told_what_was_expected(client, path, body, status, message):
    reply = client.post(path, content=body)
    assert (reply.status_code, reply.json()["error_type"]) == (status, "Validation")
    assert message in reply.json()["error"]


def test_metrics_add_up_over_the_workers(client):
    before = samples(client)
    for _ in range(10):  # each on a new connection, which either worker may take
        client.post("/classify", json={"texts": [EXAMPLES["Sports"]] * 2}, headers={"Connection": "close"})
    client.post("/classify", content=b"")
    grown = {key: value - before.get(key, 0) for key, value in samples(client).items()}
    assert grown["newsclf_predictions_total", "Sports"] == 20
    assert (grown["te_request_duration_count",], grown["te_request_failure_total", "validation"]) == (10, 1)
    assert '\nte_request_success{method="batch"} ' in client.get("/metrics").text


def test_a_novel_text_gets_no_label_and_is_counted(client):
    before = samples(client)["newsclf_novel_texts_total",]
    request = {"texts": ["goal striker cricket league", "Zugriff verweigert"], "max_novelty": 0.95}
    familiar, novel = client.post("/classify", json=request).json()["predictions"]
    assert (familiar["label"], novel["label"]) == ("Sports", None) and novel["novelty"] > 0.95
    assert samples(client)["newsclf_novel_texts_total",] == before + 1


def test_info_and_docs_that_need_no_other_site(client):
    assert client.get("/info").json()["model_type"]["classifier"]["id2label"]["2"] == "Sports"
    assert {*client.get("/openapi.json").json()["paths"]} == {
        "/",
        "/classify",
        "/predict",
        "/health",
        "/info",
        "/metrics",
    }
    links = re.findall(r'(?:src|href)="(.*?)"', client.get("/docs").text)
    assert links and all(re.match(r"/\w", link) and client.get(link).is_success for link in links)


def test_without_a_key_it_is_for_this_machine_alone(client, model):
    assert client.get("/info", headers={"Host": "rebound.example"}).status_code == 403
    assert "needs a key" in cli("serve", model, "--host", "0.0.0.0").stderr
    assert "Choose another --port" in cli("serve", model, "--port", client.base_url.port).stderr


def test_a_key_guards_all_but_health_and_docs(guarded):
    wrong = {"Authorization": "Bearer another"}
    paths = ("/info", "/metrics", "/health", "/docs")
    assert [guarded.get(path, headers=wrong).status_code for path in paths] == [401, 401, 200, 200]
    assert httpx.post(guarded.base_url, json={"inputs": "a"}).status_code == 401
    assert InferenceClient(str(guarded.base_url), api_key=KEY).text_classification(TEXTS[2])[0].label == "Sports"


def test_a_multi_label_model(guarded, trained):
    classifier = newsclf.load(trained("logistic", multi_label=True))
    reply = guarded.post("/classify", json={"texts": TEXTS}).json()
    assert reply["predictions"] == newsclf.predict(classifier, TEXTS).records()
    logits = guarded.post("/predict", json={"inputs": [[text] for text in TEXTS], "raw_scores": True}).json()
    assert expit(by_label(logits, classifier.labels)) == pytest.approx(classifier.predict_proba(TEXTS), abs=1e-5)


def test_the_limits_on_body_batch_and_queue(guarded):
    for content in (b" " * 1001, iter([b" " * 600] * 2)):  # the second is chunked, and states no length
        assert "--max-body" in guarded.post("/classify", content=content).json()["error"]
    assert guarded.post("/predict", json={"inputs": [["a"]] * 6}).status_code == 413
    with half_sent(guarded.base_url) as held:
        refused = until(lambda: (reply := guarded.post("/", json={"inputs": "a"})).is_error and reply)
        assert (refused.status_code, refused.json()["error_type"]) == (429, "Overloaded")
        assert guarded.get("/health").is_success
        held.send(b"}")
        assert held.getresponse().status == 200
    assert guarded.post("/", json={"inputs": "a"}).is_success


def test_a_damaged_model_stops_the_start(model, tmp_path):
    (shutil.copytree(model, tmp_path / "model") / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(newsclf.NewsclfError, match="is damaged"):
        newsclf.serve(tmp_path / "model", port=0, workers=1)


def test_the_command_outlives_a_damaged_model_a_new_one_and_a_crash_then_drains(model, tmp_path):
    folder, secret = shutil.copytree(model, tmp_path / "model"), "goal confidential"
    data = write_csv(tmp_path / "new.csv", [(text, label.upper()) for text, label in toy_rows()])
    with (
        serving(tmp_path, "-m", "newsclf", "serve", folder, "--port", 0, "--workers", 1) as server,
        httpx.Client(base_url=server.url, timeout=60) as client,
        ThreadPoolExecutor() as pool,
    ):

        def label():
            return client.post(f"/classify?{secret}", json={"texts": [secret]}).json()["predictions"][0]["label"]

        (folder / "model.safetensors").write_bytes(b"cut")
        until(lambda: label() == "Sports" and "Still serving the earlier model" in server.log.read_text())
        asking = pool.submit(until, lambda: label() == "SPORTS")  # any request that is dropped raises
        newsclf.train(data, QUICK | {"model.kind": "naive_bayes"}, out=folder, overwrite=True)
        assert asking.result()

        psutil.Process(server.pid).children()[0].kill()
        until(lambda: "Starting another" in server.log.read_text())
        assert label() == "SPORTS"
        client.post("/classify", json={secret: secret})

        with half_sent(client.base_url) as held:
            client.get("/health", headers={"Connection": "close"})  # by now the worker has the request
            os.kill(server.pid, signal.SIGTERM)
            until(lambda: not is_listening(client.base_url))
            held.send(b"}")
            assert json.load(held.getresponse())["predictions"][0]["label"] == "BUSINESS"
        assert psutil.Process(server.pid).wait(30) == 0
    assert not re.search("confidential|Traceback", server.log.read_text())
    assert not any((tmp_path / "tmp").iterdir())


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex((url.host, url.port)) == 0


def test_an_exported_service_answers_with_only_its_own_requirements(model, tmp_path):
    out = tmp_path / "service"
    assert cli("export", model, "--out", out, "--format", "service").stdout == f"{out}\n"
    pins = (out / "requirements.txt").read_text().splitlines()[1:]
    assert all(re.fullmatch(r"[\w-]+==[\w.]+", pin) for pin in pins)
    assert not {"torch", "transformers", "datasets", "scipy", "pyarrow"} & {pin.split("==")[0] for pin in pins}
    env = install(pins, tmp_path / "site", dependencies=False)
    with subprocess.Popen([*PYTHON, out / "serve.py", "--port", "0"], env=env, stderr=subprocess.PIPE) as service:
        try:
            started = re.search(r"http\S+", service.stderr.readline().decode())
            assert started, service.stderr.read().decode()
            reply = httpx.post(f"{started[0]}/classify", json={"texts": TEXTS}).json()
        finally:
            service.terminate()
    assert reply["predictions"] == newsclf.predict(model, TEXTS).records()


def test_only_an_earlier_service_is_replaced_and_the_users_files_stay(model, trained, tmp_path):
    (tmp_path / "requirements.txt").write_text("mine")
    with pytest.raises(newsclf.NewsclfError, match="Choose another --out"):
        newsclf.export(model, tmp_path, format="service", overwrite=True)
    out = newsclf.export(model, tmp_path / "service", format="service").path
    for name in ("compose.yaml", "model/LICENSE", "newsclf/removed.py"):
        (out / name).write_text("mine")
    with pytest.raises(newsclf.NewsclfError, match="Pass --overwrite"):
        newsclf.export(model, out, format="service")
    newsclf.export(trained("logistic", multi_label=True), out, format="service", overwrite=True)
    assert newsclf.load(out / "model").multi_label and not (out / "newsclf/removed.py").exists()
    assert (out / "compose.yaml").read_text() == (out / "model/LICENSE").read_text() == "mine"
