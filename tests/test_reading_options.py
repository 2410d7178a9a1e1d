"""A reader's message names an option that then works for the command at hand."""

import json

from toy import cli, toy_rows

ROWS = toy_rows(30)


def test_the_pattern_that_a_message_names(trained, tmp_path):
    (path := tmp_path / "lines.txt").write_text("".join(f"{text.replace(',', '')}@{label}\n" for text, label in ROWS))
    for command in (["evaluate", trained("weighted_svm"), path], ["check", path, "--output", tmp_path / "out.csv"]):
        assert "--pattern text@label" in " ".join(cli(*command).stderr.split())
        assert "text@label" in cli(*command, "--pattern", "text@text").stderr
        assert cli(*command, "--pattern", "text@label").returncode == 0


def test_the_header_option_that_a_note_names(trained, tmp_path):
    (path := tmp_path / "rows.tsv").write_text("".join(f"{text}\t{label}\n" for text, label in ROWS))
    evaluate = ["evaluate", trained("weighted_svm"), path, "--json"]
    guessed, told = cli(*evaluate), cli(*evaluate, "--header")
    assert "--header" in guessed.stderr
    assert [json.loads(done.stdout)["rows"] for done in (guessed, told)] == [30, 29]
    assert "Read 29 rows" in cli("check", path, "--header", "--output", tmp_path / "out.csv").stderr
