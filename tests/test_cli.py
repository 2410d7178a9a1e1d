"""`newsclf predict` and `newsclf evaluate`."""

import csv
import json
from unittest.mock import ANY

import pytest
from toy import EXAMPLES, cli, python, toy_rows, write_csv

import newsclf

TEXTS = list(EXAMPLES.values())


def json_lines(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_version_is_shown():
    assert cli("--version").stdout == f"newsclf {newsclf.__version__}\n"


def test_texts_get_a_line_each(trained):
    lines = cli("predict", trained("cnn"), *TEXTS).stdout.splitlines()
    assert [line.split("\t")[0] for line in lines] == list(EXAMPLES)
    scores = newsclf.load(trained("cnn")).predict_proba(TEXTS).max(1)
    expected = [
        {"label": label, "score": pytest.approx(p, abs=1e-5), "novelty": ANY}
        for label, p in zip(EXAMPLES, scores, strict=True)
    ]
    assert json_lines(cli("predict", trained("cnn"), *TEXTS, "--json")) == expected


def test_top_k_and_threshold(trained):
    sure, unsure = json_lines(cli("predict", trained("cnn"), TEXTS[2], "", "--json", "--threshold", "0.6"))
    assert (sure["label"], unsure["label"]) == ("Sports", None)
    (ranked,) = json_lines(cli("predict", trained("cnn"), TEXTS[2], "--json", "--top-k", "9"))
    assert ranked["labels"][0] == ranked["label"] == "Sports"
    assert ranked["scores"] == sorted(ranked["scores"], reverse=True) and sum(ranked["scores"]) == pytest.approx(
        1, abs=1e-4
    )


def test_a_multi_label_model_gives_lists(trained, tmp_path):
    model, text = trained("weighted_svm", multi_label=True), "cricket goal wicket coach bank profit shares merger"
    (result,) = json_lines(cli("predict", model, text, "--json"))
    assert sorted(result) == ["labels", "novelty", "scores"] and sorted(result["labels"]) == ["Business", "Sports"]
    cli("predict", model, text, "--output", tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text())["predicted_label"] == result["labels"]


def test_an_output_file_keeps_the_input_as_typed(trained, tmp_path):
    rows = [["001", TEXTS[0], "old"], ["NA", "", "old"], ["1e3", f"two\nlines {TEXTS[2]}", "old"]]
    data = write_csv(tmp_path / "in.csv", rows, ["id", "text", "predicted_label"])
    done = cli(
        "predict",
        trained("cnn"),
        "--input",
        data,
        "--output",
        tmp_path / "out.csv",
        "--threshold",
        "0.6",
        "--top-k",
        "2",
    )
    assert done.returncode == 0, done.stderr
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *written = csv.reader(file)
    assert header[:5] == ["id", "text", "previous_predicted_label", "predicted_label", "predicted_score"]
    assert header[5:] == ["predicted_label_2", "predicted_score_2", "novelty"]
    assert [row[:3] for row in written] == rows
    assert [row[3] for row in written] == ["Business", "", "Sports"]


def test_joined_columns_are_remembered(tmp_path):
    rows = [[text, "officials said today in a report", label] for text, label in toy_rows()]
    data = write_csv(tmp_path / "data.csv", rows, ["head", "rest", "kind"])
    newsclf.train(data, preset="fast", text=["head", "rest"], label="kind", out=tmp_path / "model")
    assert [row["label"] for row in json_lines(cli("predict", tmp_path / "model", "--input", data, "--json"))] == [
        row[2] for row in rows
    ]
    assert json_lines(cli("evaluate", tmp_path / "model", data, "--json"))[0]["accuracy"] == 1


def test_standard_input_is_served_without_torch(trained):
    arguments = ["-X", "importtime", "-m", "newsclf", "predict", trained("blend"), "--input", "-", "--json"]
    done = python(*arguments, input="\n".join(TEXTS) + "\n")
    assert [row["label"] for row in json_lines(done)] == list(EXAMPLES)
    imported = {line.rsplit("|", 1)[-1].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported and not imported & {"torch", "transformers", "datasets", "pandas", "sklearn"}


def test_evaluate_counts_unseen_labels_as_errors(trained, tmp_path):
    rows = [(TEXTS[0], "Business"), (TEXTS[1], "Science"), (TEXTS[2], "Sports"), (TEXTS[2] + " goal", "Weather")]
    (metrics,) = json_lines(cli("evaluate", trained("cnn"), write_csv(tmp_path / "data.csv", rows), "--json"))
    assert (metrics["accuracy"], metrics["micro_f1"]) == (0.75, 0.75)
    assert metrics["macro_f1"] == pytest.approx((1 + 1 + 2 / 3 + 0) / 4)
    assert metrics["per_class"]["Sports"] == {"precision": 0.5, "recall": 1, "f1": pytest.approx(2 / 3), "support": 1}
    assert metrics["confusion_matrix"]["counts"][3] == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere", "text"], "no model folder 'nowhere'"),
        (["{model}"], "--input"),
        (["{model}", "--input", "no.csv"], "no.csv"),
    ],
)
def test_a_mistake_gets_one_message(arguments, message, trained):
    done = cli("predict", *(argument.format(model=trained("cnn")) for argument in arguments))
    assert done.returncode == 2 and message in done.stderr


def test_a_ctrl_c_that_a_kernel_wraps_shows_no_traceback(trained, monkeypatch):
    def interrupted(*_, **__):
        raise SystemError("a kernel returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr(newsclf, "predict", interrupted)
    done = cli("predict", trained("cnn"), *TEXTS)
    assert (done.returncode, done.stderr) == (130, "")
