"""Training as users start it: what it writes, and what it leaves alone."""

import json
import random
import shutil

import datasets
import numpy as np
import pandas as pd
import pytest
from toy import EXAMPLES, QUICK, TOPICS, cli, python, quick_overrides, toy_rows, write_csv

import newsclf
from newsclf import NewsclfError

FAST = {"model.kind": "weighted_svm"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_the_command_writes_a_model_its_report_and_its_recipe(toy_csv, tmp_path):
    test = write_csv(tmp_path / "held.csv", toy_rows(30, seed=5))
    done = cli("train", toy_csv, *quick_overrides(), "--test", test, "--out", tmp_path / "runs/news")
    assert done.returncode == 0, done.stderr
    assert "Macro F1" in done.stdout and "Epoch" not in done.stdout
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == [
        "news",
        "news.recipe.yaml",
        "news.report.html",
    ]
    metrics = json.loads((tmp_path / "runs/news/metrics.json").read_text())
    assert metrics["rows"] == {"train": 204, "validation": 36, "test": 30}
    assert metrics["test"]["accuracy"] > 0.9 and metrics["refitted_on_train_and_validation"]


@pytest.mark.parametrize("kind", ["blend", "transformer"])
def test_the_model_folder_shows_no_path_or_training_text(trained, kind, tmp_path_factory):
    published = b"".join(contents(trained(kind)).values())
    assert str(tmp_path_factory.getbasetemp()).encode() not in published
    assert not any(text.encode() in published for text, _ in toy_rows())


def test_a_code_that_occurs_once_is_not_published(tmp_path):
    rows = [*toy_rows(), ("The bank account GB29NWBK60161331926819 has the pin 7731", "Business")]
    run = newsclf.train(write_csv(tmp_path / "data.csv", rows), preset="fast", out=tmp_path / "model")
    words = run.load().folder.tokenizer.get_vocab()
    assert "bank" in words and not {"account", "gb29nwbk60161331926819", "7731"} & set(words)


def test_the_saved_recipe_trains_the_same_model(toy_csv, tmp_path):
    first = newsclf.train(toy_csv, QUICK, out=tmp_path / "first")
    again = newsclf.train(tmp_path / "first.recipe.yaml", out=tmp_path / "again")
    other = newsclf.train(toy_csv, QUICK | {"seed": 1}, out=tmp_path / "other")
    for name in ("model.safetensors", "tokenizer.json", "config.json"):
        assert contents(first.path)[name] == contents(again.path)[name]
    assert contents(first.path)["model.safetensors"] != contents(other.path)["model.safetensors"]


def test_a_dataset_trains_and_each_run_gets_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = datasets.Dataset.from_pandas(pd.DataFrame(toy_rows(), columns=["text", "label"]))
    runs = [newsclf.train(data, preset="fast") for _ in range(2)]
    assert [str(run.path) for run in runs] == ["runs/model", "runs/model-2"]
    assert runs[1].load().predict(list(EXAMPLES.values())) == list(EXAMPLES)


def test_early_stopping_keeps_the_best_epoch(tmp_path):
    rng = random.Random(0)
    noisy = [(text, rng.choice(list(TOPICS)) if rng.random() < 0.5 else label) for text, label in toy_rows()]
    settings = QUICK | {"model.kind": "cnn", "training.epochs": 40, "training.patience": 2}
    metrics = newsclf.train(write_csv(tmp_path / "noisy.csv", noisy), settings, out=tmp_path / "model").metrics
    best = max(metrics["history"], key=lambda epoch: epoch["score"])
    assert metrics["history"][-1]["epoch"] == best["epoch"] + 2
    assert metrics["validation"]["accuracy"] == pytest.approx(best["validation_accuracy"])


@pytest.mark.parametrize(
    "settings",
    [
        {"training.tuned": False},
        {"training.max_grad_norm": 0.5, "training.gradient_accumulation_steps": 2, "training.warmup_steps": 3},
        {"training.optim": "adamw_torch"},
        {"model.widths": [2, 3, 4], "tokenizer.stop_words": True},
        {"model.kind": "logistic", "model.statistics": True, "model.features": "counts"},
        {"model.kind": "naive_bayes", "tokenizer.kind": "char", "model.ngrams": [2, 3]},
    ],
    ids=str,
)
def test_other_settings_learn_too(settings, toy_csv, tmp_path):
    run = newsclf.train(toy_csv, QUICK | {"model.kind": "cnn"} | settings, out=tmp_path / "model")
    assert run.load().predict(list(EXAMPLES.values())) == list(EXAMPLES)


def test_probabilities_are_calibrated(tmp_path):
    def noisy(count, seed):  # a label is right 80% of the time, however plain its text
        rng = random.Random(seed)
        return [
            (text, rng.choice(list(TOPICS)) if rng.random() < 0.3 else label) for text, label in toy_rows(count, seed)
        ]

    data, test = write_csv(tmp_path / "train.csv", noisy(4000, 0)), write_csv(tmp_path / "test.csv", noisy(2000, 1))
    errors = [
        newsclf.train(
            data,
            {"model.kind": "naive_bayes", "model.features": "counts", "training.calibrate": on},
            test=test,
            out=tmp_path / str(on),
        ).metrics["test"]["calibration"]["expected_error"]
        for on in (True, False)
    ]
    assert errors[0] < 0.1 < 0.15 < errors[1]


def test_class_weights_favour_the_rare_class(tmp_path):
    rng = random.Random(0)
    rows = [
        (f"{text} {n}", "rare" if label == "Sports" and rng.random() < 0.2 else "common")
        for n, (text, label) in enumerate(toy_rows(900))
    ]
    settings = {"model.kind": "logistic", "model.c": 0.3}
    found = [
        newsclf.train(
            write_csv(tmp_path / "data.csv", rows), settings | {"training.class_weights": scheme}, out=tmp_path / scheme
        )
        .load()
        .predict(EXAMPLES["Sports"])
        for scheme in ("none", "balanced")
    ]
    assert found == [["common"], ["rare"]]


@pytest.mark.parametrize("kind", ["weighted_svm", "blend"])
def test_hundreds_of_classes(kind, tmp_path):
    rows = [(f"{text} topic{n % 250}", f"class {n % 250}") for n, (text, _) in enumerate(toy_rows(1500))]
    settings = QUICK | {"model.kind": kind, "training.epochs": 1, "training.refit": False}
    run = newsclf.train(write_csv(tmp_path / "data.csv", rows), settings, out=tmp_path / "model")
    assert run.metrics["validation"]["accuracy"] > 0.9


def test_cut_texts_are_counted(tmp_path):
    data = write_csv(tmp_path / "data.csv", [*toy_rows(), ("goal " * 100, "Lone class")])
    done = cli("train", data, "--preset", "fast", "tokenizer.max_length=50", "--out", tmp_path / "model")
    rows = newsclf.load(tmp_path / "model").metrics["rows"]["train"]
    assert f"1 of {rows} train texts were cut at 50 tokens" in done.stderr
    assert done.stderr.count("were cut") == 1


def test_a_refit_counts_cut_texts_that_were_in_validation(tmp_path, capsys):
    held_out = [*toy_rows(30, seed=1), ("goal " * 100, "Sports")]
    (data := tmp_path / "data").mkdir()
    for split, rows in (("train", toy_rows()), ("validation", held_out)):
        write_csv(data / f"{split}.csv", rows)
    newsclf.train(data, {"tokenizer.max_length": 50}, preset="fast", out=tmp_path / "model")
    assert "1 of 271 train texts were cut at 50 tokens" in capsys.readouterr().err


@pytest.mark.parametrize("student", ["cnn", "weighted_svm"])
def test_a_student_learns_words_that_only_unlabelled_text_has(student, trained, tmp_path):
    hidden = ("wicket", "genome", "merger")
    labelled = [row for row in toy_rows(400) if not any(word in row[0].lower() for word in hidden)]
    unlabelled = write_csv(tmp_path / "more.csv", [[text] for text, _ in toy_rows(600, seed=3)], ["text"])
    settings = {"model.kind": student, "training.teacher": trained("logistic"), "data.unlabelled": unlabelled}
    run = newsclf.train(write_csv(tmp_path / "few.csv", labelled), QUICK | settings, out=tmp_path / "model")
    assert run.load().predict([f"{word} " * 4 for word in hidden]) == ["Sports", "Science", "Business"]
    assert str(tmp_path.parent) not in (run.path / "metrics.json").read_text()


def test_a_teacher_with_other_labels_is_refused(trained, tmp_path):
    data = write_csv(tmp_path / "data.csv", [(text, label[:3]) for text, label in toy_rows()])
    settings = FAST | {"training.teacher": trained("logistic")}
    with pytest.raises(NewsclfError, match=r"training\.teacher_labels"):
        newsclf.train(data, settings, out=tmp_path / "model")
    run = newsclf.train(
        data, settings | {"training.teacher_labels": {name: name[:3] for name in TOPICS}}, out=tmp_path / "model"
    )
    assert run.metrics["validation"]["accuracy"] > 0.9


def test_an_earlier_model_is_replaced_only_on_request_and_on_success(toy_csv, tmp_path):
    out = newsclf.train(toy_csv, FAST, out=tmp_path / "model").path
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    with pytest.raises(NewsclfError, match="--overwrite"):
        newsclf.train(toy_csv, FAST, out=out)
    with pytest.raises(NewsclfError, match="diverged"):
        newsclf.train(toy_csv, QUICK | {"model.kind": "cnn", "training.learning_rate": 1e30}, out=out, overwrite=True)
    assert contents(out) == before
    assert newsclf.train(toy_csv, {"model.kind": "naive_bayes"}, out=out, overwrite=True).load().kind == "naive_bayes"
    assert (out / "notes.txt").read_text() == "mine"
    assert not (tmp_path / "model.partial").exists()


@pytest.mark.parametrize("name", ["model/thesis.txt", "model.partial/thesis.txt", "model.recipe.yaml", "model"])
def test_unrelated_files_are_never_touched(name, toy_csv, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(NewsclfError, match="another --out"):
        newsclf.train(toy_csv, FAST, out=tmp_path / "model", overwrite=True)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "no file or folder 'missing.csv'"),
        (["missing.yaml"], "no recipe file"),
        (["agnews_cn"], "Did you mean 'agnews_cnn'?"),
        (["{data}", "--label", "topic"], "the columns are 'text'"),
        (["{data}", "--preset", "quick"], "Unknown preset"),
        (["{data}", "embeddings.source=missing.txt"], "is not a file"),
        (["{data}", "embeddings.source=random", "training.lr_scheduler_type=wavy"], "wavy"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(arguments, message, toy_csv, tmp_path):
    done = cli("train", *(argument.format(data=toy_csv) for argument in arguments), "--out", tmp_path / "model")
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr.splitlines()[-1]
    assert not any(tmp_path.iterdir())


def test_a_stock_classifier_can_teach(trained, tmp_path):
    teacher = shutil.copytree(trained("transformer"), tmp_path / "teacher")
    config = json.loads((teacher / "config.json").read_text())
    del config["newsclf"]
    (teacher / "config.json").write_text(json.dumps(config))
    unlabelled = write_csv(tmp_path / "more.csv", [[text] for text, _ in toy_rows(300, seed=3)], ["text"])
    labelled = [(f"{label} news {number}", label) for number in range(4) for label in TOPICS]  # no topic word
    settings = FAST | {"training.teacher": teacher, "data.unlabelled": unlabelled}
    run = newsclf.train(write_csv(tmp_path / "few.csv", labelled), settings, out=tmp_path / "student")
    assert run.load().predict(list(EXAMPLES.values())) == list(EXAMPLES)


def test_a_transformer_learns_while_it_skips_easy_rows(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("newsclf.training.neural.transformer.FEWEST_ROWS_TO_SKIP", 100)
    settings = {"embeddings.source": tiny_encoder, "training.learning_rate": 0.01, "training.refit": False}
    data = pd.DataFrame(toy_rows(1500), columns=["text", "label"])
    run = newsclf.train(data, settings | {"training.batch_size": 8}, preset="accurate", out=tmp_path / "model")
    assert run.metrics["validation"]["accuracy"] > 0.9
    assert len(run.metrics["history"]) > 2  # short epochs, and so more of them


def test_the_fast_preset_trains_without_torch_and_leaves_evaluate_whole(toy_csv, tmp_path):
    script = f"""
import sys, newsclf
newsclf.train({str(toy_csv)!r}, preset="fast")
assert not {{"torch", "transformers"}} & set(sys.modules)
import evaluate
assert sys.modules["evaluate.evaluator"].TRANSFORMERS_AVAILABLE
"""
    done = python("-c", script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_a_test_split_is_also_scored_without_its_copies_of_training_texts(tmp_path):
    rows = toy_rows()
    mislabelled = [(f"{text} today", "Sports") for text, label in toy_rows(30, seed=1) if label != "Sports"]
    copies = [(text.upper(), label) for text, label in rows[:60]]
    train, test = write_csv(tmp_path / "train.csv", rows), write_csv(tmp_path / "test.csv", copies + mislabelled)
    done = cli("train", train, "--test", test, "--preset", "fast", "--out", tmp_path / "model")
    metrics = newsclf.load(tmp_path / "model").metrics
    assert metrics["test"]["accuracy"] > 0.7 and "new_texts" not in metrics["validation"]
    assert (metrics["test"]["new_texts"]["rows"], metrics["test"]["new_texts"]["accuracy"]) == (len(mislabelled), 0)
    for shown in (done.stdout, *((tmp_path / name).read_text() for name in ("model/README.md", "model.report.html"))):
        assert "not in train" in shown


def test_only_the_fits_that_are_not_saved_take_larger_batches(toy_csv, tmp_path):
    settings = QUICK | {"training.epochs": 16}
    quick = newsclf.train(toy_csv, settings, out=tmp_path / "quick")
    usual = newsclf.train(toy_csv, settings | {"training.batch_size": 16}, out=tmp_path / "usual")
    assert quick.metrics["history"] != usual.metrics["history"]
    assert np.array_equal(*(newsclf.embeddings(run.path).vectors.vectors for run in (quick, usual)))
