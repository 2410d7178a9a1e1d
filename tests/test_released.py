"""Folders and recipes saved by a release open in every later one. Never regenerate the archives."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from transformers import pipeline

import newsclf
from newsclf.recipe.loading import load_settings
from newsclf.recipe.schema import build_recipe

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("name", ["blend", "cnn", "han", "logistic", "mlp", "random_forest", "transformer"])
def test_a_format_1_model_gives_its_answers(name, tmp_path):
    shutil.unpack_archive(RELEASED / "format-1" / f"{name}.zip", tmp_path)
    answers = json.loads((tmp_path / "answers.json").read_text(encoding="utf-8"))
    texts, expected = answers["texts"], np.array(answers["probabilities"])
    classifier = newsclf.load(tmp_path / "model")
    assert classifier.predict_proba(texts) == pytest.approx(expected, abs=0.02 if name == "transformer" else 1e-3)
    assert classifier.predict(texts) == answers["labels"]
    assert build_recipe(load_settings(tmp_path / "model.recipe.yaml")).model.kind == name
    if classifier.folder.config.runs_in_torch:
        scores = [row["score"] for row in pipeline("text-classification", model=str(tmp_path / "model"))(texts)]
        assert scores == pytest.approx(expected.max(1), abs=0.02)
