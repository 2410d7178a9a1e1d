"""Each command is a function in `newsclf`, whose result shows well."""

import inspect
import json
from html.parser import HTMLParser
from typing import get_args

import httpx
import pandas as pd
import pytest
import typer
from toy import EXAMPLES, cli, python, toy_rows, write_csv

import newsclf
from newsclf.cli import main

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.parametrize("name", main.COMMANDS)
def test_a_command_and_its_function_have_the_same_options(name):
    signature = inspect.signature(function := getattr(newsclf, name))
    assert name in dir(newsclf) and inspect.isfunction(function) and function.__doc__
    flags = typer.main.get_command(main.app).commands[name].params
    options = {flag.opts[0].removeprefix("--").replace("-", "_") for flag in flags}
    assert options - {"json", "quiet", "no_header", "class", "fallback_label"} <= set(signature.parameters)
    for result in get_args(signature.return_annotation) or [signature.return_annotation]:
        assert getattr(newsclf, result.__name__) is result


def test_a_bare_import_is_light_and_reaches_every_name():
    script = """
import sys, newsclf
assert newsclf.__version__ and not {"numpy", "rich", "pydantic"} & set(sys.modules)
assert callable(newsclf.hub.push) and callable(newsclf.app.launch)
assert all(getattr(newsclf, name) for name in newsclf.__all__ if name != "ClassificationMetrics")
assert not {"torch", "gradio"} & set(sys.modules)
"""
    done = python("-c", script)
    assert done.returncode == 0, done.stderr


def test_evaluate_takes_a_classifier_and_a_frame_and_agrees_with_the_command(trained, tmp_path):
    rows = [*toy_rows(19, seed=1), (EXAMPLES["Sports"], "Science")]
    found = newsclf.evaluate(newsclf.load(trained("weighted_svm")), pd.DataFrame(rows, columns=["text", "label"]))
    arguments = ["evaluate", trained("weighted_svm"), write_csv(tmp_path / "data.csv", rows)]
    assert found.metrics == json.loads(cli(*arguments, "--json").stdout)
    assert repr(found) == "<Evaluation: accuracy 95.00% (76.4-99.1) on 20 rows>"
    assert "95.00% (76.4-99.1)" in cli(*arguments).stdout


def test_cross_validation_and_unmeasured_classes_are_named(trained, capsys):
    metrics = newsclf.load(trained("weighted_svm")).metrics["validation"] | {"folds": 5, "unmeasured": ["Rare"]}
    run = newsclf.Run(trained("weighted_svm"), {"validation": metrics}, newsclf.recipe.schema.build_recipe({}))
    run.show()
    for shown in (capsys.readouterr().out, run._repr_html_()):
        assert "Cross-validation" in shown and "Validation" not in shown and "Rare" in shown
    assert "cross-validation accuracy" in repr(run)


def test_users_text_stays_text_in_a_notebook(tmp_path):
    data = pd.DataFrame([(text, MARKUP if label == "Sports" else label) for text, label in toy_rows()])
    data.columns, quick = ["text", "label"], {"model.kind": "naive_bayes"}
    run = newsclf.train(data, quick, out=tmp_path / "model")
    results = [
        run,
        newsclf.evaluate(run.path, data),
        newsclf.explain(run.path, EXAMPLES["Sports"], top=2),
        newsclf.check(data, output=tmp_path / "problems.csv"),
        newsclf.compare(data, {"compare": {MARKUP: quick}}, out=tmp_path / "compared"),
        newsclf.tune(data, quick, trials=2, folds=2, out=tmp_path / MARKUP),
    ]
    for result in results:
        parser, tags, texts = HTMLParser(), [], []
        parser.handle_starttag, parser.handle_data = lambda tag, _, tags=tags: tags.append(tag), texts.append
        parser.feed(result._repr_html_())
        assert "table" in tags and "img" not in tags and MARKUP in "".join(texts)
        assert len(repr(result).replace(str(tmp_path), "")) < 130
    assert len(results[2].top()) == len(results[5].trials) == len(results[5].trials[0].scores) == 2
    assert list(pd.read_csv(results[3].path)) == list(results[3].problems)


def test_demo_serves_until_it_is_closed(trained, monkeypatch):
    for name in ("GRADIO_TEMP_DIR", "GRADIO_ANALYTICS_ENABLED"):
        monkeypatch.setenv(name, "")  # so that they are put back
    demo = newsclf.demo(trained("weighted_svm"))
    try:
        assert httpx.get(demo.url, trust_env=False).status_code == 200 and demo.models == ["model"]
    finally:
        demo.close()
    with pytest.raises(httpx.ConnectError):
        httpx.get(demo.url, trust_env=False)


def test_a_run_can_be_given_as_a_model(toy_csv, tmp_path):
    run = newsclf.train(toy_csv, {"data.validation_share": 0.2}, preset="fast", out=tmp_path / "model")
    assert newsclf.evaluate(run, toy_csv, against=run).accuracy == newsclf.evaluate(run.path, toy_csv).accuracy
