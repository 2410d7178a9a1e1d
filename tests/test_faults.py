"""Whatever stops a run, the earlier model survives, and --resume ends with the model of an unbroken run."""

import functools
import json
import os
import random
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest
from forking import Command
from toy import TOPICS, cli, toy_rows, write_csv

import newsclf
from newsclf.training.neural.trainer import ClassifierTrainer
from newsclf.training.workspace import claim

# On the noisy rows this stops early, with a best epoch that is not the last, and then refits.
BLEND = ["model.kind=blend", "embeddings.source=random", "embeddings.dim=24", "training.learning_rate=0.01"]
BLEND += ["training.epochs=30", "training.patience=2", "training.batch_size=32"]
FAST = ["--preset", "fast"]


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    rng = random.Random(0)
    rows = [(text, rng.choice(list(TOPICS)) if rng.random() < 0.3 else label) for text, label in toy_rows()]
    return write_csv(tmp_path_factory.mktemp("data") / "noisy.csv", rows)


@pytest.fixture(scope="module")
def unbroken(noisy, tmp_path_factory):
    """The result of a run that nothing stopped, and its seconds."""
    out = tmp_path_factory.mktemp("unbroken") / "model"
    command, started = Command("train", noisy, *BLEND, "--out", out), time.monotonic()
    done = command.wait()
    assert done.returncode == 0, done.stderr
    metrics = newsclf.load(out).metrics
    assert metrics["refitted_on_train_and_validation"] and 3 < len(metrics["history"]) < 30
    return result(out), min(time.monotonic() - started, 1.5)


@pytest.fixture
def out(trained, tmp_path):
    """A folder that holds an earlier model, and a file of the user's."""
    (shutil.copytree(trained("weighted_svm"), tmp_path / "model") / "notes.txt").write_text("mine")
    return tmp_path / "model"


def result(out):
    metrics = json.loads((out / "metrics.json").read_text())
    del metrics["training_seconds"]
    return metrics, *((out / name).read_bytes() for name in ("config.json", "model.safetensors", "tokenizer.json"))


def assert_finished(out):
    assert sorted(path.name for path in out.parent.iterdir()) == ["model", "model.recipe.yaml", "model.report.html"]
    assert (out / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_run_stopped_at_random_moments_resumes_to_the_same_model(stop, noisy, unbroken, out):
    (expected, seconds), earlier, rng = unbroken, result(out), random.Random(stop)
    arguments = ["train", noisy, *BLEND, "--out", out, "--overwrite", "--resume"]
    for _ in range(3):
        command = Command(*arguments)
        time.sleep(rng.uniform(0.1, 0.7) * seconds)
        command.signal(stop)
        command.wait()
        assert not out.exists() or result(out) in (earlier, expected)
    assert Command(*arguments).wait().returncode == 0
    assert result(out) == expected
    assert_finished(out)


def kill_after(owner, method, ending, calls=1):
    """Die as soon as `method` has been called so many times on, or with, a path that has this ending."""
    original, seen = getattr(owner, method), []

    def dying(*arguments):
        returned = original(*arguments)
        seen.extend(each for each in arguments if isinstance(each, str | Path) and Path(each).match(ending))
        if len(seen) == calls:
            os.kill(os.getpid(), signal.SIGKILL)
        return returned

    setattr(owner, method, dying)


MOMENTS = {
    "half a checkpoint": (ClassifierTrainer, "_save_rng_state", "fit/*", 3),
    "early stopping has fired": (Path, "write_bytes", "model.safetensors"),
    "in the refit": (ClassifierTrainer, "_save_rng_state", "refit/*", 2),
    "between the two renames": (Path, "rename", "previous"),
    "the model is in place": (Path, "rename", "model.partial/model"),
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_run_killed_at_an_awkward_moment_resumes_to_the_same_model(moment, noisy, unbroken, out, monkeypatch):
    dying = functools.partial(kill_after, *MOMENTS[moment])
    killed = Command("train", noisy, *BLEND, "--out", out, "--overwrite", prepare=dying).wait()
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    monkeypatch.chdir(out.parent)
    resumed = Command("train", noisy, *BLEND, "--out", "model", "--resume").wait()
    assert "Epoch 1 of" not in resumed.stderr
    assert result(out) == unbroken[0]
    assert_finished(out)


def test_ctrl_c_says_how_to_go_on_and_a_changed_recipe_or_data_is_refused(noisy, tmp_path):
    data, out = shutil.copy(noisy, tmp_path / "data.csv"), tmp_path / "model"
    endless = [*BLEND, "training.epochs=9999", "training.patience=9999", "--out", out]
    command = Command("train", data, *endless)
    while command.process.is_alive() and not any(tmp_path.rglob("trainer_state.json")):
        time.sleep(0.01)
    second = cli("train", data, *FAST, "--out", out)
    command.signal(signal.SIGINT)
    stopped = command.wait()
    assert second.returncode == 2 and "Another run is writing" in second.stderr
    assert stopped.returncode == 130 and "--resume" in stopped.stderr and "Traceback" not in stopped.stderr

    assert "the recipe or the data changed" in cli("train", data, *endless, "seed=1", "--resume").stderr
    data.write_text(data.read_text().replace("cricket", "croquet", 1))
    assert "the recipe or the data changed" in cli("train", data, *endless, "--resume").stderr
    assert any(tmp_path.rglob("trainer_state.json")) and not out.exists()


def test_resume_starts_afresh_and_leaves_a_finished_run_alone(toy_csv, tmp_path):
    arguments = ["train", toy_csv, *FAST, "--out", tmp_path / "model", "--resume"]
    assert cli(*arguments).returncode == 0
    written = (tmp_path / "model/model.safetensors").stat().st_mtime_ns
    for again in (cli(*arguments), cli(*arguments, "--overwrite")):
        assert again.returncode == 0 and "finished already" in again.stderr
    changed = cli(*arguments, "model.c=2")
    assert changed.returncode == 2 and "--overwrite" in changed.stderr
    assert (tmp_path / "model/model.safetensors").stat().st_mtime_ns == written


def test_a_refused_second_run_does_not_disturb_the_first(toy_csv, tmp_path):
    with claim(tmp_path / "model", may_replace=False) as space:
        space.prepare("first", resume=False, overwrite=False)
        for _ in range(2):
            assert "Another run" in cli("train", toy_csv, *FAST, "--out", space.out, "--overwrite").stderr
        assert space.began("first")


# These limits are met by safetensors, by torch and by Python, which each have their own way to fail.
@pytest.mark.parametrize("largest_file", [2_000, 80_000, 1_000_000])
def test_a_full_disk_gets_one_message(largest_file, noisy, unbroken, out):
    earlier, arguments = result(out), ["train", noisy, *BLEND, "--out", out, "--overwrite"]
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (largest_file, largest_file))
    full = Command(*arguments, prepare=limit).wait()
    assert full.returncode == 2 and "Traceback" not in full.stderr
    assert full.stderr.splitlines()[-1].startswith("Error: The disk is full")
    assert result(out) == earlier
    assert Command(*arguments, "--resume").wait().returncode == 0
    assert result(out) == unbroken[0]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl", "out.xlsx"])
def test_predict_replaces_earlier_predictions_but_no_other_file(name, trained, toy_csv, tmp_path):
    output = shutil.copy(toy_csv, tmp_path / name)
    arguments = ["predict", trained("weighted_svm"), "a goal", "--output", output]
    assert "--overwrite" in cli(*arguments).stderr and output.read_bytes() == toy_csv.read_bytes()
    assert (cli(*arguments, "--overwrite").returncode, cli(*arguments).returncode) == (0, 0)


@pytest.mark.parametrize(("kind", "rate"), [("cnn", 1e30), ("cnn", 1e3), ("gru", 1e30), ("mlp", 1e30)])
def test_a_diverged_loss_stops_the_run(kind, rate, toy_csv, tmp_path):
    settings = [f"model.kind={kind}", f"training.learning_rate={rate}", f"training.embedding_learning_rate={rate}"]
    done = cli("train", toy_csv, "embeddings.source=random", *settings, "--out", tmp_path / "model")
    assert done.returncode == 2 and "diverged in epoch 1" in done.stderr
    assert not any(tmp_path.iterdir())
