"""`newsclf export`."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from scipy.special import expit, softmax
from tokenizers import Tokenizer
from toy import EXAMPLES, QUICK, cli, toy_rows
from transformers import AutoTokenizer

import newsclf
from newsclf import export
from newsclf.recipe.kinds import KINDS

FORESTS = ("random_forest", "xgboost")
LONG = " ".join(text for text, _ in toy_rows(250, seed=2))
BATCHES = [[""], ["goal"], ["", "😀", "[PAD] <b>bank</b> café"], [*EXAMPLES.values()] * 11, [LONG, "the goal. a bank"]]


def logits(folder, texts):
    rows = Tokenizer.from_file(str(folder / "tokenizer.json")).encode_batch(texts)
    inputs = {"input_ids": [row.ids for row in rows], "attention_mask": [row.attention_mask for row in rows]}
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    return session.run(None, {name: np.array(values, np.int64) for name, values in inputs.items()})[0]


def assert_exports_faithfully(model, out):
    classifier = newsclf.load(model)
    assert export(model, out).largest_difference < 1e-4
    tolerance = 0.03 if classifier.kind == "transformer" else 0.01  # newsclf.load may run it in bfloat16
    for texts in BATCHES[3:] if classifier.kind == "transformer" else BATCHES:  # stock code has no rule for blanks
        found = expit(logits(out, texts)) if classifier.multi_label else softmax(logits(out, texts), 1)
        assert found == pytest.approx(classifier.predict_proba(texts), abs=tolerance)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in FORESTS])
def test_any_batch_size_and_length_gives_the_models_probabilities(trained, kind, tmp_path):
    assert_exports_faithfully(trained(kind), tmp_path)


def test_a_multi_label_export_has_its_thresholds(trained, tmp_path):
    assert_exports_faithfully(trained("logistic", multi_label=True), tmp_path)
    assert len(json.loads((tmp_path / "config.json").read_text())["thresholds"]) == 3


def test_stop_words_and_the_length_limit_are_exported(toy_csv, tmp_path):
    settings = {"model.kind": "logistic", "tokenizer.stop_words": ["the", "goal"], "tokenizer.max_length": 40}
    assert_exports_faithfully(newsclf.train(toy_csv, QUICK | settings, out=tmp_path / "model").path, tmp_path / "onnx")


def test_the_command_and_the_manuals_example(trained, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    done = cli("export", trained("cnn"), "--out", "onnx")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (0, f"{Path('onnx/model.onnx')}\n", 1)
    manual = (Path(__file__).parents[1] / "docs/hub-and-space.md").read_text(encoding="utf-8")
    exec(next(code for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "onnxruntime" in code), {})
    assert capsys.readouterr().out == "['Business', 'Sports']\n"
    batch = AutoTokenizer.from_pretrained("onnx")(list(EXAMPLES.values()), padding=True, return_tensors="np")
    assert onnxruntime.InferenceSession("onnx/model.onnx").run(None, dict(batch))[0].argmax(1).tolist() == [0, 1, 2]


def test_a_forest_is_refused(trained, tmp_path):
    done = cli("export", trained("random_forest"), "--out", tmp_path / "onnx")
    assert done.returncode == 2
    assert "is a forest" in done.stderr
    assert not any(tmp_path.iterdir())


def test_only_an_earlier_export_is_replaced_and_only_when_asked(trained, tmp_path):
    model = shutil.copytree(trained("cnn"), tmp_path / "model")
    assert "Choose another --out" in cli("export", model, "--out", model, "--overwrite").stderr
    out = export(model, tmp_path / "onnx").path
    first = (out / "model.onnx").read_bytes()
    (out / "serve.py").write_text("mine")
    assert "Pass --overwrite" in cli("export", model, "--out", out).stderr
    assert cli("export", trained("pool"), "--out", out, "--overwrite").returncode == 0
    assert (out / "model.onnx").read_bytes() != first
    assert (out / "serve.py").read_text() == "mine"


def test_a_graph_that_disagrees_with_torch_is_not_kept(trained, tmp_path, monkeypatch):
    wrong, write = export(trained("pool"), tmp_path / "other").path / "model.onnx", shutil.copyfile
    monkeypatch.setattr(torch.onnx, "export", lambda module, inputs, path, **_: write(wrong, path))
    with pytest.raises(newsclf.NewsclfError, match="differ from torch's"):
        export(trained("cnn"), tmp_path / "onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["other"]
