import csv

import pytest
from toy import cli, toy_rows, write_csv

import newsclf
from newsclf import NewsclfError
from newsclf.experiments.search import tune
from newsclf.experiments.spaces import own_settings, read_search
from newsclf.recipe.kinds import KINDS
from newsclf.recipe.schema import build_recipe

BAYES = {"model.kind": "naive_bayes"}


def test_the_winner_is_a_recipe_that_trains_to_its_score(toy_csv, tmp_path):
    space = "tune.space.tokenizer.max_length=[1,50]"
    done = cli("tune", toy_csv, "model.kind=naive_bayes", space, "--method", "random", "--out", tmp_path / "out")
    assert done.returncode == 0 and "No untried setting is left" in done.stderr
    with (tmp_path / "out/trials.csv").open() as file:
        best, worst = csv.DictReader(file)
    assert (best["tokenizer.max_length"], worst["tokenizer.max_length"]) == ("50", "1")
    run = newsclf.train(tmp_path / "out/best.yaml", out=tmp_path / "model")
    assert run.metrics["validation"]["accuracy"] == float(best["accuracy"]) > float(worst["accuracy"])
    assert "tokenizer.max_length" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_resumed_search_goes_as_an_unbroken_one(toy_csv, tmp_path):
    def settings(out, trials, **options):
        found = tune(toy_csv, BAYES | {"tune.trials": trials}, out=tmp_path / out, **options)
        return {trial.number: trial.settings for trial in found.trials}

    whole = settings("whole", 7)
    assert whole[1]["model.alpha"] == build_recipe({"model": {"kind": "naive_bayes"}}).model.alpha
    assert len(settings("parts", 2)) == 2
    assert settings("parts", 7, resume=True) == whole
    with pytest.raises(NewsclfError, match="changed"):
        tune(toy_csv, BAYES | {"seed": 1}, out=tmp_path / "parts", resume=True)


def test_folds_and_a_time_budget_and_the_test_file_is_never_opened(toy_csv, tmp_path):
    changes = {"data.test": str(tmp_path / "absent.csv"), "tune.folds": 3, "tune.seconds": 1e-4}
    found = tune(toy_csv, BAYES | changes, out=tmp_path / "out")
    [trial] = found.trials
    assert len(trial.scores) == 3 and trial.score > 0.9
    assert trial.held_out == {"rows": 240, "folds": 3}  # each row is scored once
    assert found.recipe.data.test == changes["data.test"]


def test_a_sources_test_rows_have_no_say(tmp_path):
    (tmp_path / "data").mkdir()
    write_csv(tmp_path / "data/train.csv", toy_rows())
    write_csv(tmp_path / "data/test.csv", toy_rows(30, seed=1))
    first = tune(tmp_path / "data", BAYES | {"tune.trials": 1}, out=tmp_path / "out")
    write_csv(tmp_path / "data/test.csv", [(text, "Sports") for text, _ in toy_rows(30, seed=2)])
    assert tune(tmp_path / "data", BAYES | {"tune.trials": 1}, out=tmp_path / "out", resume=True) == first


def test_kinds_can_be_searched_and_a_failed_trial_does_not_stop_it(toy_csv, tmp_path):
    space = {"model.kind": ["naive_bayes", "svm"], "model": {"c": [1], "ngrams": [1, 9]}}
    found = tune(toy_csv, BAYES | {"tokenizer.max_length": 5, "tune.space": space}, out=tmp_path / "out")
    assert [trial.error is None for trial in found.trials] == [True, True, False, False]
    assert all(("model.c" in one.settings) == (one.settings["model.kind"] == "svm") for one in found.trials)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_a_space_that_holds_its_defaults(kind):
    base = {"model": {"kind": kind}}
    _, space = read_search(base, build_recipe(base), None)
    assert len(space) >= 2 and own_settings(build_recipe(base), space)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("tune.trails=3", "Did you mean 'trials'"),
        ("tune.folds=1", "tune.folds is 1"),
        ("tune.space.model.alpah=[1,2]", "Did you mean 'model.alpha'"),
        ("tune.space.model.alpha=3", "Give choices"),
        ("tune.space.model.alpha={low: 2, high: 1}", "low must be less than high"),
        ("tune.space.model.alpha={low: -1, high: 1e-1}", "greater than 0"),
        ("tune.space.data.rows=[10,20]", "same rows"),
    ],
)
def test_mistakes_are_found_before_any_trial(toy_csv, tmp_path, override, message):
    done = cli("tune", toy_csv, "model.kind=naive_bayes", override, "--out", tmp_path / "out")
    assert done.returncode == 2 and message in done.stderr and not (tmp_path / "out").exists()
