import json

import pandas as pd
import pytest
from scipy import stats
from toy import QUICK, cli, toy_rows

import newsclf

SHORT = {"Business": "b", "Science": "sc", "Sports": "sp"}


def frame(count, seed):
    data = pd.DataFrame(toy_rows(count, seed), columns=["text", "label"])
    return data.assign(title=data.text.str.split().str[0], label=data.label.map(SHORT))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """The old one reads only a text's first word, and has other names for the classes."""
    folder, names = tmp_path_factory.mktemp("pair"), {"data.names": {short: name for name, short in SHORT.items()}}
    new = newsclf.train(frame(240, 0), QUICK, preset="fast", text="text", out=folder / "new")
    return new.load(), newsclf.train(
        frame(240, 0), QUICK | names, preset="fast", text="title", out=folder / "old"
    ).load()


def test_against_is_a_paired_test_of_each_model_on_its_own_columns(models, tmp_path):
    (new, old), data = models, frame(90, 7)
    data.loc[0, "label"] = None
    data.to_csv(tmp_path / "test.csv", index=False)
    done = cli(
        "evaluate", new.path, tmp_path / "test.csv", "--against", old.path, "--json", "--output", tmp_path / "c.csv"
    )
    data = data[1:]
    answers, earlier = (
        pd.Series(new.predict(data.text), data.index),
        pd.Series(old.predict(data.title), data.index).map(SHORT),
    )
    fixed, broken = ((one == data.label) & (two != data.label) for one, two in ((answers, earlier), (earlier, answers)))
    against = json.loads(done.stdout)["against"]
    assert against["accuracy"] == (earlier == data.label).mean() < 0.9
    assert (against["fixed"], against["broken"]) == (fixed.sum(), broken.sum())
    assert against["p_value"] == pytest.approx(stats.binomtest(fixed.sum(), fixed.sum() + broken.sum()).pvalue)
    assert against["f1_gaps"].keys() == {"b", "sc", "sp"} and 0 < min(against["f1_gaps"].values()) < 0.9
    changes = pd.read_csv(tmp_path / "c.csv").sort_values("row")
    assert changes.row.tolist() == (data.index[answers != earlier] + 1).tolist()
    assert changes.old_label.tolist() == earlier[answers != earlier].tolist()
    assert "This model is worse" in cli("evaluate", old.path, tmp_path / "test.csv", "--against", new.path).stdout


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_model_does_not_differ_from_itself(trained, multi_label, capsys):
    model, data = (
        trained("weighted_svm", multi_label),
        pd.DataFrame(toy_rows(30, 1, multi_label), columns=["text", "label"]),
    )
    found = newsclf.evaluate(model, data, against=model)
    assert (found.metrics["against"]["p_value"], len(found.changes)) == (1, 0)
    found.show()
    assert "within noise" in capsys.readouterr().out
    with pytest.raises(newsclf.NewsclfError, match="several labels"):
        newsclf.evaluate(model, data, against=trained("weighted_svm", not multi_label))


def test_by_splits_the_figures_by_a_value_or_a_period(models):
    (new, old), data = models, frame(90, 7)
    data = data.assign(day=pd.date_range("2024-01-01", periods=90), desk=["north", "south", None] * 30)
    data.loc[:4, "label"] = None
    months = newsclf.evaluate(old, data, by="day", against=new).metrics["by"]
    assert {name: row["rows"] for name, row in months.items()} == {"2024-01": 26, "2024-02": 29, "2024-03": 30}
    assert months["2024-03"]["accuracy"] == newsclf.evaluate(old, data[60:]).accuracy
    assert months["2024-03"]["against"]["accuracy"] == newsclf.evaluate(new, data[60:]).accuracy
    assert list(newsclf.evaluate(new, data, by="day", period="year").metrics["by"]) == ["2024"]
    assert list(newsclf.evaluate(new, data, by="Desk").metrics["by"]) == ["(blank)", "north", "south"]


def test_the_cost_of_turning_texts_away_is_measured(models):
    model, data = models[1], frame(200, 3)
    novel, right = model.novelty(data.title) > 0.9, pd.Series(model.predict(data.title)).map(SHORT) == data.label
    row = newsclf.evaluate(model, data).metrics["novelty"][0]
    assert (row["turned_away"], row["accuracy_kept"]) == (novel.mean(), right[~novel].mean())
    assert "Turning away unfamiliar text" in model.path.with_name("old.report.html").read_text(encoding="utf-8")
