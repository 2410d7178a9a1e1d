"""`newsclf check`: faults planted in toy data are found, at the rows where they were put."""

import csv

import pandas as pd
import pytest
from toy import cli, toy_rows, write_csv

from newsclf.experiments.checking import BLANK, COLUMNS, CONFLICTING, MISLABELLED, OVERLAPPING, check


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def listed(findings, problem):
    return findings.problems[findings.problems["problem"] == problem]


def test_the_command_lists_each_planted_fault_under_its_row_and_id(tmp_path):
    rows = [["A row that nobody labelled", ""], *map(list, toy_rows())]
    right = {row: rows[row - 1][1] for row in (5, 101, 203)}
    for row in right:
        rows[row - 1][1] = "Sports"
    rows[4][0] = f"=1+1 {rows[4][0]}"
    rows += [[" ", "Science"], ["the big week", "Science"], ["The big week ", "Sports"]]
    data = write_csv(
        tmp_path / "news.csv", [[f"{n:04}", *row] for n, row in enumerate(rows, 1)], ("id", "text", "label")
    )
    test = write_csv(tmp_path / "held.csv", [("New words", "Sports"), rows[7]])
    result = cli("check", data, "--test", test)
    assert result.returncode == 0, result.stderr
    with (tmp_path / "runs/news.check.csv").open(newline="") as file:
        found = list(csv.DictReader(file))

    def places(problem):
        return {(row["split"], int(row["row"]), row["id"]) for row in found if row["problem"] == problem}

    assert {int(row["row"]): row["suggested_label"] for row in found[:3]} == right
    assert {row["text"] for row in found[:3]} == {f"'{rows[4][0]}", rows[100][0], rows[202][0]}
    assert places(BLANK) == {("train", 242, "0242")}
    assert places(CONFLICTING) == {("train", 243, "0243"), ("train", 244, "0244")}
    assert places(OVERLAPPING) == {("test", 2, "")}
    assert "All rows 243 2" in " ".join(result.stdout.split())


def test_clean_data_has_no_problems_and_no_file_is_ever_replaced(toy_csv, tmp_path):
    before = toy_csv.read_bytes()
    refused = cli("check", toy_csv, "--output", toy_csv)
    assert (refused.returncode, toy_csv.read_bytes()) == (2, before)
    assert "exists already" in refused.stderr
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/toy.check.csv").write_text("my corrections")
    assert cli("check", toy_csv).returncode == 0
    assert (tmp_path / "runs/toy.check.csv").read_text() == "my corrections"
    assert (tmp_path / "runs/toy-2.check.csv").read_text().split() == [",".join(COLUMNS)]


def test_a_missing_and_an_extra_label_are_found_in_multi_label_data():
    rows = toy_rows(400, multi_label=True)
    two, one = (next(row for row, (_, labels) in enumerate(rows) if len(labels) == size) for size in (2, 1))
    right = {row + 1: rows[row][1] for row in (two, one)}
    rows[two] = (rows[two][0], rows[two][1][:1])
    rows[one] = (rows[one][0], ["Business", "Science", "Sports"])
    found = listed(check(pd.DataFrame(rows, columns=["text", "labels"])), MISLABELLED)
    assert dict(zip(found["row"], found["suggested_label"], strict=True)) == right


def test_a_given_validation_split_keeps_its_own_row_numbers():
    train, validation = (pd.DataFrame(toy_rows(120, seed), columns=["text", "label"]) for seed in (0, 1))
    validation.loc[3, "label"] = "Sports"
    validation.loc[9] = train.loc[0]
    validation.loc[20, "label"] = "Weather"
    findings = check({"train": train, "validation": validation})
    assert findings.rows == {"train": 120, "validation": 120}
    assert findings.classes["Weather"] == {"train": 0, "validation": 1}
    assert findings.unjudged == ["Weather"]
    assert findings.problems[["problem", "split", "row"]].to_numpy().tolist() == [
        [MISLABELLED, "validation", 4],
        [OVERLAPPING, "validation", 10],
    ]


def test_a_tiny_file_is_described_and_nothing_is_guessed():
    findings = check(pd.DataFrame({"text": ["oil up", "shares fall today", "goal", "goal"], "label": list("aabb")}))
    assert findings.classes == {"a": {"train": 2}, "b": {"train": 2}}
    assert (findings.lengths["words"][::3], findings.duplicates) == ([1, 3], 1)
    assert findings.problems.empty


def test_a_fold_with_only_blank_texts_is_passed_over():
    findings = check(pd.DataFrame({"text": ["", "", "x y", "goal", ""], "label": list("aaabb")}))
    assert findings.problems[["problem", "row"]].to_numpy().tolist() == [[BLANK, 1], [BLANK, 2], [BLANK, 5]]
