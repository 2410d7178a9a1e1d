"""Notes and progress bars follow the `newsclf` logger."""

import logging
import sys

import datasets
import pytest
from toy import cli, python, quick_overrides, toy_rows

import newsclf
from newsclf.cli.main import COMMANDS
from newsclf.console import progress


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")  # rich then draws its bars


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_can_be_quiet(command):
    assert "--quiet" in cli(command, "--help").stdout


def test_quiet_keeps_results_and_errors_and_ends_with_the_command(toy_csv, tmp_path, terminal):
    arguments = ["train", toy_csv, "--preset", "fast", "--out", tmp_path / "model"]
    done = cli(*arguments, "--quiet")
    assert done.stderr == "" and "Macro F1" in done.stdout
    assert cli(*arguments, "--quiet").stderr.startswith("Error: ")
    assert "Fitting" in cli(*arguments, "--overwrite").stderr


def test_the_loggers_level_silences_our_bars_and_those_of_datasets(tmp_path, terminal, caplog, capfd):
    texts, labels = zip(*toy_rows(), strict=True)
    # `datasets` draws a bar for more than 16 files.
    datasets.Dataset.from_dict({"text": texts, "label": labels}).save_to_disk(tmp_path / "data", num_shards=20)
    capfd.readouterr()
    with caplog.at_level(logging.WARNING, "newsclf"):
        newsclf.train(tmp_path / "data", preset="fast", out=tmp_path / "model")
    assert capfd.readouterr() == ("", "") and not datasets.are_progress_bars_disabled()


def test_a_program_with_its_own_logging_gets_each_note_once(toy_csv, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(sys.stderr)])
    newsclf.train(toy_csv, preset="fast", out=tmp_path / "model")
    assert capsys.readouterr().err.count("3 classes") == 1


def test_a_notebook_without_widgets_gets_no_bars_and_no_warnings(monkeypatch, recwarn):
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with progress("Training", 2) as advance:
        advance(1)
    assert not recwarn.list


def test_a_quiet_training_command_prints_no_note_to_its_very_exit(toy_csv, tmp_path):
    settings = [*quick_overrides(), "model.kind=pool", "training.epochs=1"]
    done = python("-m", "newsclf", "train", toy_csv, *settings, "--out", tmp_path / "model", "--quiet")
    assert (done.returncode, done.stderr) == (0, "")
