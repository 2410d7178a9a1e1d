import csv
import json
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import yaml
from toy import EXAMPLES, cli, quick_overrides, toy_rows, write_csv

import newsclf
from newsclf import NewsclfError
from newsclf.evaluation.intervals import gap_interval, wilson_interval
from newsclf.experiments.comparison import compare
from newsclf.training import building

NO_NGRAMS = {"model.kind": "svm", "model.ngrams": 9, "tokenizer.max_length": 3}  # valid, but it cannot be fitted
TWO = {"compare": ["naive_bayes", "svm"]}


def table(folder):
    with (folder / "results.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def compared(toy_csv, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    recipe = {
        "data": {"source": str(toy_csv), "test_share": 0.2},
        "model": {"alpha": 2},
        "compare": {
            "=1+1 <script>x</script>": {"model": {"kind": "naive_bayes"}},
            "Broken": NO_NGRAMS,
            "One word": {"model.kind": "svm", "tokenizer.max_length": 1},
            "Network": {"model.kind": "pool", "training.epochs": 2},
        },
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    return cli("compare", folder / "recipe.yaml", *quick_overrides(), "--out", folder / "out"), folder / "out"


def test_models_are_ranked_on_validation_and_a_failure_loses_nothing(compared):
    done, out = compared
    *finished, broken = table(out)
    assert done.returncode == 0 and "failed" in done.stdout and "No n-gram" in broken["error"]
    scores = [float(row["validation_accuracy"]) for row in finished]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True)
    for row in finished:
        metrics = newsclf.load(out / row["path"]).metrics
        assert float(row["validation_accuracy"]) == pytest.approx(metrics["validation"]["accuracy"], abs=1e-5)
        assert float(row["test_accuracy"]) == pytest.approx(metrics["test"]["accuracy"], abs=1e-5)
        assert float(row["validation_low"]) < float(row["validation_accuracy"]) <= float(row["validation_high"])
        assert float(row["texts_per_second"]) > 0 and float(row["megabytes"]) > 0
    assert next(row for row in finished if row["model"] == "One word")["within_noise"] == "false"
    assert newsclf.load(out / finished[0]["path"]).predict(list(EXAMPLES.values())) == list(EXAMPLES)


def test_a_models_own_keys_win_and_shared_ones_reach_the_kinds_that_have_them(compared):
    recipes = [yaml.safe_load(path.read_text()) for path in sorted(compared[1].glob("*.recipe.yaml"))]
    assert recipes[0]["model"]["alpha"] == 2
    assert (recipes[-1]["training"]["epochs"], recipes[-1]["embeddings"]["dim"]) == (2, 24)


def test_names_stay_text(compared):
    page = (compared[1] / "report.html").read_text(encoding="utf-8")
    assert "<script>x" not in page and "&lt;script&gt;x" in page and "Training curves" in page
    assert any(row["model"].startswith("'=1+1") for row in table(compared[1]))


def test_noise_is_judged_on_the_paired_rows():
    best, worse = np.arange(1000) < 900, np.arange(1000) < 885
    assert wilson_interval(0.9, 1000) == pytest.approx((0.8798, 0.9171), abs=1e-4)
    assert wilson_interval(0.885, 1000)[1] > wilson_interval(0.9, 1000)[0]
    assert gap_interval(worse, best)[1] < 0  # the intervals overlap, yet it never wins a row
    assert gap_interval(worse[::-1], best)[1] > 0  # the same score, from other rows


def test_a_stopped_comparison_resumes_unless_something_changed(toy_csv, tmp_path):
    build, out, built = building.build_model, tmp_path / "out", []

    def stop_at_the_second(recipe, *arguments, **options):
        built.append(recipe.model.kind)
        if len(built) == 2:
            raise KeyboardInterrupt
        return build(recipe, *arguments, **options)

    with patch.object(building, "build_model", stop_at_the_second):
        with pytest.raises(KeyboardInterrupt):
            compare(toy_csv, TWO, out=out)
        with pytest.raises(NewsclfError, match="--resume"):
            compare(toy_csv, TWO, out=out)
        with pytest.raises(NewsclfError, match="changed"):
            compare(toy_csv, TWO | {"model.c": 3}, out=out, resume=True)
        with pytest.raises(NewsclfError, match="changed"):
            compare(write_csv(tmp_path / "other.csv", toy_rows(seed=1)), TWO, out=out, resume=True)
        assert len(compare(toy_csv, TWO, out=out, resume=True).standings) == 2
    assert built == ["naive_bayes", "svm", "svm"]


def test_only_its_own_files_are_replaced(toy_csv, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(NewsclfError, match="not an empty folder"):
        compare(toy_csv, TWO, out=tmp_path, overwrite=True)
    out = tmp_path / "out"
    notes = compare(toy_csv, {"compare": "svm"}, out=out).standings[0].path / "notes.txt"
    notes.write_text("mine")
    compare(toy_csv, {"compare": "naive_bayes"}, out=out, overwrite=True)
    assert [path.name for path in notes.parent.iterdir()] == ["notes.txt"]
    assert notes.read_text() == (tmp_path / "results.csv").read_text() == "mine"
    assert [row["model"] for row in table(out)] == ["naive_bayes"]


def test_plain_multi_label_data_gets_the_line_up(tmp_path):
    data = pd.DataFrame(toy_rows(90, multi_label=True), columns=["text", "label"])
    found = compare(data, [*quick_overrides(), "training.epochs=1"], out=tmp_path / "out")
    assert not found.failures and {"naive_bayes", "pool", "balanced"} < {one.model for one in found.standings}
    for one in found.standings:
        metrics = json.loads((one.path / "metrics.json").read_text())
        assert one.test_accuracy is None and one.validation_accuracy == metrics["validation"]["accuracy"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["compare=svm,cnnn"], "Did you mean 'cnn'"),
        (["compare=svm", "model.filters=3"], "None of the models has the key model.filters"),
        (["compare.a.model.kind=svm", "compare.a.model.cc=3"], "In compare's 'a'"),
        (["compare.a.data.rows=50"], "same rows"),
        (["compare=3"], "list of kinds"),
        (["compare=svm", "model.ngrams=9", "tokenizer.max_length=3"], "Every model failed"),
    ],
)
def test_mistakes_get_one_message_and_leave_nothing(toy_csv, tmp_path, overrides, message):
    done = cli("compare", toy_csv, *overrides, "--out", tmp_path / "out")
    assert done.returncode == 2 and message in done.stderr
    assert not (tmp_path / "out").exists()
