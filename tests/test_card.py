"""The card that every run writes."""

import json
import re
import shutil

import pandas as pd
import pytest
from hub_stand_in import metadata_errors
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from toy import EXAMPLES, TOPICS, toy_rows

import newsclf
from newsclf.reports.card import write_card


def card_of(folder):
    return (folder / "README.md").read_text(encoding="utf-8")


def snippets(card):
    return re.findall(r"```python\n(.*?)```", card, re.DOTALL)


def rewritten(folder, out, **changes):
    """The card of a copy of a model whose metrics.json has other entries."""
    shutil.copytree(folder, out)
    (out / "metrics.json").write_text(json.dumps(newsclf.load(folder).metrics | changes))
    write_card(newsclf.load(out))
    return card_of(out)


def test_the_metadata_holds_the_test_results_and_the_dataset(trained, tmp_path):
    test = newsclf.load(trained("logistic")).metrics["validation"] | {"accuracy": 0.75, "rows": 100}
    source = {"dataset": "owner/news", "dataset_config": "de", "dataset_splits": ["test"]}
    card = rewritten(trained("logistic"), tmp_path / "model", test=test, **source)
    data = ModelCard(card).data
    assert not metadata_errors(card, "model")
    assert (data.pipeline_tag, data.library_name, data.datasets) == (
        "text-classification",
        "transformers",
        ["owner/news"],
    )
    result = data.eval_results[0]
    assert (result.dataset_type, result.dataset_split, result.metric_value) == ("owner/news", "test", 0.75)
    assert result.dataset_config == "de"
    assert "interval: 65.7% to 82.5%" in card  # Wilson's interval for 75 of 100
    assert "no test split" not in card


def test_rows_that_we_held_out_are_not_named_as_a_split_of_the_dataset(trained, tmp_path):
    source = {"dataset": "owner/news", "dataset_config": "de", "dataset_splits": []}
    data = ModelCard(rewritten(trained("logistic"), tmp_path / "model", **source)).data
    assert data.datasets == ["owner/news"]
    assert {(result.dataset_type, result.dataset_config) for result in data.eval_results} == {("custom", None)}


def test_validation_figures_are_not_passed_off_as_a_test(trained):
    card = card_of(trained("cnn"))
    assert {result.dataset_split for result in ModelCard(card).data.eval_results} == {"validation"}
    assert "There was no test split" in card
    assert not metadata_errors(card, "model")


@pytest.mark.parametrize(
    ("kind", "multi_label", "count"), [("cnn", False, 2), ("logistic", True, 2), ("random_forest", False, 1)]
)
def test_the_snippets_run_as_pasted(trained, kind, multi_label, count, monkeypatch, capsys):
    folder = trained(kind, multi_label)
    monkeypatch.chdir(folder)
    # Running the folder's own code would register it for every later test; test_remote_code.py does that apart.
    pasted = [code.replace("trust_remote_code=True", "trust_remote_code=False") for code in snippets(card_of(folder))]
    assert len(pasted) == count
    for code in pasted:
        exec(code, {})
        assert re.search("|".join(TOPICS), capsys.readouterr().out.splitlines()[-1])


def test_a_transformers_snippet_takes_long_texts_without_remote_code(trained, monkeypatch, capsys):
    monkeypatch.chdir(trained("transformer"))
    code = snippets(card_of(trained("transformer")))[0]
    assert "trust_remote_code" not in code
    exec(code.replace("A text to classify", f"{EXAMPLES['Sports']} " * 100), {})
    assert "Sports" in capsys.readouterr().out


def test_odd_labels_stay_text_and_nothing_private_shows(tmp_path):
    names = ["<script>alert(1)</script>", "{{ 7*7 }} | `a` **b** $x$", "[go](http://a.test) www.a.test 体育 &amp;"]
    rows = [(text, names[sorted(TOPICS).index(label)]) for text, label in toy_rows()]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(tmp_path / "secret-name.csv", index=False)
    overrides = {"model.kind": "logistic", "model.statistics": True}
    card = card_of(newsclf.train(tmp_path / "secret-name.csv", overrides, out=tmp_path / "secret-out").path)
    page = MarkdownIt().enable("table").parse(ModelCard(card).text)
    cells = [page[at + 1].children for at, token in enumerate(page) if token.type == "td_open"]
    assert set(names) <= {cell[0].content for cell in cells if len(cell) == 1 and cell[0].type == "text"}
    assert "<script>" not in card
    assert "secret-" not in card
    assert not any(text in card for text, _ in rows)
    assert "pipeline(" not in card  # text statistics need newsclf.load
    assert ModelCard(card).data.library_name == "newsclf"


def test_many_classes_are_all_listed_but_folded_away(trained, tmp_path):
    results = newsclf.load(trained("logistic")).metrics["validation"]
    classes = {f"class {n}": {"precision": 1, "recall": 1, "f1": 1 - n / 1000, "support": 2} for n in range(300)}
    card = rewritten(trained("logistic"), tmp_path / "model", validation=results | {"per_class": classes})
    assert card.split("<details>")[1].split("</details>")[0].count("| class ") == 300
    assert "The weakest label is **class 299**" in card


def test_a_multi_label_card_gives_the_thresholds(trained):
    card = card_of(trained("logistic", multi_label=True))
    assert "Exact-match accuracy" in card
    assert re.search(r"\| Sports (\| [\d.]+%? ){4}\| 0\.\d\d \|\n", card)
