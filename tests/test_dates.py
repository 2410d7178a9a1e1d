import pandas as pd
import pytest
from toy import toy_rows

import newsclf
from newsclf.data.corpus import load_corpus
from newsclf.recipe.sections import DataSpec

DAYS = pd.date_range("2024-01-01", periods=100).repeat(2)


def frame(dates=DAYS):
    return pd.DataFrame(toy_rows(200), columns=["text", "label"]).assign(published=dates)


def rows_of(data, **spec):
    corpus = load_corpus(DataSpec(date="published", **spec), 0, data.sample(frac=1, random_state=0))
    assert not corpus.further_folds(1000, 0)
    return {name: set(split.texts.to_pylist()) for name, split in corpus.splits.items()}


@pytest.mark.parametrize(
    "dates",
    [DAYS, DAYS.strftime("%Y-%m-%d"), DAYS.strftime("%a, %d %b %Y %H:%M:%S +0200"), [row // 2 for row in range(200)]],
)
def test_the_latest_rows_are_held_out_in_order(dates):
    data = frame(dates)
    assert rows_of(data, test_share=0.1, validation_share=0.1) == {
        "train": set(data.text[:162]),
        "validation": set(data.text[162:180]),
        "test": set(data.text[180:]),
    }


def test_no_fold_learns_from_later_rows_than_it_is_scored_on():
    data = frame()
    corpus = load_corpus(DataSpec(date="published"), 0, data.sample(frac=1, random_state=0))
    found = [[set(split.texts.to_pylist()) for split in fold.splits.values()] for fold in corpus.folds(3, 0)]
    assert found == [[set(data.text[:start]), set(data.text[start : start + 50])] for start in (50, 100, 150)]


def test_old_texts_new_classes_and_undated_rows_stay_in_train(tmp_path):
    data = frame()
    data.loc[199, ["text", "label"]] = data.loc[0, ["text", "label"]]
    data.loc[198, "label"], data.loc[197, "published"], data.loc[196, "label"] = "Weather", None, None
    pd.DataFrame({"text": ["A correction"], "label": ["Sports"]}).to_csv(tmp_path / "more.csv", index=False)
    splits = rows_of(data, validation_share=0.05, add=[str(tmp_path / "more.csv")])
    assert splits["validation"] == set(data.text[186:196])
    assert {data.text[0], data.text[197], data.text[198], "A correction"} <= splits["train"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (frame(DAYS.strftime("%d/%m/%Y")), "Expected dates such as 2024-01-31"),
        (frame("2024-01-01"), "same date"),
        (frame(["2023-01-01"] * 9 + ["2024-01-01"] * 191), "same date"),
        (frame().drop(columns="published"), "no column 'published' for data.date"),
    ],
)
def test_dates_that_cannot_order_the_rows_are_refused(data, message):
    with pytest.raises(newsclf.NewsclfError, match=message):
        rows_of(data)
