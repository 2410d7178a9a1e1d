"""`newsclf.Labeller`, with the true labels answering."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from toy import EXAMPLES, toy_rows, write_csv

import newsclf
from newsclf import Labeller, NewsclfError

CLASSES = ["Business", "Science", "Sports"]
ROWS = toy_rows(300)
QUICK = {"model.kind": "naive_bayes"}


@pytest.fixture
def start(tmp_path, tiny_encoder, monkeypatch):
    """Opens a labeller on `inbox.csv`, which has the toy texts and no labels until a test rewrites it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "cache")
    write_csv(tmp_path / "inbox.csv", [(number % 2, text) for number, (text, _) in enumerate(ROWS)], ("desk", "story"))
    return lambda classes=CLASSES, **options: Labeller("inbox.csv", classes, encoder=tiny_encoder, **options)


def work(labeller, count, rows=ROWS):
    for _ in range(count // 10):
        for item in labeller.next(10):
            labeller.answer(item.row, rows[item.row][1])


def saved(labeller):
    return [json.loads(line) for line in labeller.answers_path.read_text(encoding="utf-8").splitlines()]


def test_from_names_to_a_measured_model_and_a_labelled_file(start, tmp_path):
    before, labeller = Path("inbox.csv").read_bytes(), start()
    assert labeller.progress() is None
    work(labeller, 160)
    assert len({each["row"] for each in saved(labeller)}) == labeller.labelled == 160
    progress = labeller.progress()
    assert progress.rows >= 32 and progress.interval[0] < progress.accuracy <= progress.interval[1]
    assert progress.curve[-1] == (160 - progress.rows, progress.accuracy) and progress.accuracy > 0.6

    run = labeller.train(QUICK)
    assert run.metrics["rows"] == {"train": 160 - progress.rows, "validation": progress.rows}
    assert run.metrics["refitted_on_train_and_validation"] and labeller.scores()["model-1"]["accuracy"] > 0.9
    table = pd.read_csv(labeller.save("done.csv"))
    assert table["labelled_by"].value_counts().to_dict() == {"person": 160, "model": 140}
    assert (table["final_label"] == [label for _, label in ROWS]).mean() > 0.95
    with pytest.raises(NewsclfError, match="never changed"):
        labeller.save("inbox.csv", overwrite=True)
    assert Path("inbox.csv").read_bytes() == before
    assert newsclf.train(labeller.answers_path, QUICK, out=tmp_path / "direct").load().labels == CLASSES


def test_the_questions_are_harder_than_random_rows_but_for_one_in_five(start):
    labeller = start()
    work(labeller, 60)
    asked = labeller.next(60)
    others = labeller.items(set(range(300)) - {item.row for item in asked} - {each["row"] for each in saved(labeller)})
    right = [sum(item.suggestion == ROWS[item.row][1] for item in items) / len(items) for items in (asked, others)]
    assert right[0] < right[1] - 0.1


def test_answers_outlive_a_crash_and_an_edit_of_the_data(start):
    labeller = start()
    labeller.answer(0, "business")
    labeller.answer(1, "Science")
    labeller.skip(2)
    with labeller.answers_path.open("a") as file:
        file.write('{"row": 3, "te')
    write_csv(Path("inbox.csv"), [(text,) for text, _ in reversed(ROWS[1:])], ["story"])
    again = start()
    assert again.path == labeller.path == Path("runs/inbox-labels")
    assert [item.label for item in again.items([298, 297, 0])] == ["Science", None, None]
    again.answer(0, "Sports")
    assert [each["label"] for each in saved(again)] == ["Business", "Science", None, "Sports"]
    assert 297 not in [item.row for item in again.next(300)]
    assert ROWS[0][0] in set(pd.read_parquet(again.plan().rows / "train.parquet")["story"])


def test_two_labellers_share_a_folder(start):
    both = start(), start()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: both[row % 2].answer(row // 2, ROWS[row // 2][1]), range(60)))
    both[0].rename_class("Sports", "Games")
    assert both[1].counts() == {"Business": 10, "Science": 10, "Games": 10} and len(saved(both[1])) == 30


def test_copies_go_together_and_undo_brings_an_answer_back(start):
    texts = [EXAMPLES["Sports"], "", f"Re: {EXAMPLES['Sports'].upper()}", EXAMPLES["Science"]]
    write_csv(Path("inbox.csv"), enumerate(texts), ("id", "text"))
    labeller = start()
    assert sorted((item.row, item.copies) for item in labeller.next(9)) == [(0, 2), (3, 1)]
    labeller.answer(2, "Sports")
    labeller.answer(0, "Business")
    assert [each["label"] for each in saved(labeller)] == ["Business"]
    assert labeller.undo().label == "Sports" and [item.row for item in labeller.next(9)] == [3]
    assert labeller.undo().label is None and labeller.undo() is None and saved(labeller) == []


def test_a_files_own_labels_can_be_merged_searched_and_corrected(start):
    rows = [(text, "Games" if number % 6 == 2 else label) for number, (text, label) in enumerate(ROWS[:200])]
    write_csv(Path("inbox.csv"), [(EXAMPLES["Sports"], "Science"), *rows, ("An umpire and a quasar", "")])
    labeller = start(None)
    labeller.rename_class("Games", "sports")
    labeller.add_class("Odd, or rare")
    (found,) = labeller.search("QUASAR umpire")
    labeller.answer(found.row, "Odd, or rare")
    (wrong,) = labeller.likely_wrong()
    assert (wrong.row, wrong.label, wrong.suggestion) == (0, "Science", "Sports")
    labeller.answer(0, "Sports")
    again = start(["Games"])
    assert again.counts() == {"Business": 67, "Science": 67, "Sports": 67, "Odd, or rare": 1}
    assert again.next() == [] and set(again.train(QUICK).load().labels) == set(again.classes)


def test_a_model_suggests_and_its_rows_are_not_forgotten(start, toy_csv, tmp_path):
    model = newsclf.train(toy_csv, QUICK, out=tmp_path / "first").path
    write_csv(Path("inbox.csv"), [(text, "Sports") for text in EXAMPLES.values()], ("text", "predicted_label"))
    labeller = start(None, model=model)
    assert {item.text: item.suggestion for item in labeller.next(3)} == {text: name for name, text in EXAMPLES.items()}
    labeller.answer(0, "Business")
    labeller.rename_class("Sports", "Games")
    run = labeller.train(QUICK)
    assert sum(run.metrics["rows"].values()) == 241 and run.load().predict(EXAMPLES["Sports"]) == ["Games"]
    shutil.rmtree(model)
    assert start(None).counts() == {"Business": 1, "Science": 0, "Games": 0}


def test_a_column_of_other_categories_is_not_taken_as_labels(start):
    write_csv(Path("inbox.csv"), [(text, ("Mail", "Phone")[len(text) % 2]) for text, _ in ROWS], ("text", "category"))
    assert start().counts() == dict.fromkeys(CLASSES, 0)
    assert start(None, label="category", out="other").labelled == 300


def test_several_labels(start):
    rows = toy_rows(120, multi_label=True)
    write_csv(Path("inbox.csv"), [(text,) for text, _ in rows], ["text"])
    labeller = start(multi_label=True)
    work(labeller, 60, rows)
    (item,) = labeller.next()
    assert isinstance(item.suggestion, list)
    labeller.answer(item.row, [])
    assert saved(labeller)[-1]["label"] == [] and labeller.train({"model.kind": "logistic"}).load().multi_label


def test_mistakes_are_named_and_save_nothing(start, tmp_path):
    labeller = start()
    for row, label, message in [(0, "Sport", "mean 'Sports'"), (-1, "Sports", "0 to 299"), (0, CLASSES, "one label")]:
        with pytest.raises(NewsclfError, match=message):
            labeller.answer(row, label)
    assert not labeller.answers_path.exists()
    with pytest.raises(NewsclfError, match="not an empty folder"):
        start(out=tmp_path)
    labeller.answers_path.write_text('{"text": "a"}\n')
    with pytest.raises(NewsclfError, match="Line 1 of"):
        start()


def test_a_released_folder_opens(tmp_path, monkeypatch):
    """Never regenerate it."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("released") / "labelling-1", tmp_path / "folder"))
    labeller = Labeller(out=".")
    assert [item.label for item in labeller.items(range(5))] == ["Sports", "Business", None, "Business", None]
    assert labeller.classes == ["Sports", "Business", "Science"] and labeller.undo().text.startswith("Café")
