"""Folders and recipes saved by a release open in every later one. Never regenerate the archives."""

import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from toy import torch_probabilities
from transformers import pipeline

import newsclf
from newsclf.recipe.loading import load_settings
from newsclf.recipe.schema import build_recipe

RELEASED = Path(__file__).with_name("released")
KINDS = ["blend", "cnn", "han", "logistic", "mlp", "random_forest", "transformer"]


@pytest.mark.parametrize(("format", "name"), [*product([1, 2], KINDS), (2, "weighted_svm")])
def test_a_released_model_gives_its_answers(format, name, tmp_path):
    shutil.unpack_archive(RELEASED / f"format-{format}" / f"{name}.zip", tmp_path)
    answers = json.loads((tmp_path / "answers.json").read_text(encoding="utf-8"))
    texts, expected = answers["texts"], np.array(answers["probabilities"])
    classifier = newsclf.load(tmp_path / "model")
    assert classifier.predict_proba(texts) == pytest.approx(expected, abs=0.02 if name == "transformer" else 1e-3)
    assert classifier.predict(texts) == answers["labels"]
    if format > 1:
        assert classifier.novelty(texts) == pytest.approx(answers["novelty"], abs=0.1)
    assert build_recipe(load_settings(tmp_path / "model.recipe.yaml")).model.kind == name
    if classifier.folder.config.runs_in_torch:
        scores = [row["score"] for row in pipeline("text-classification", model=str(tmp_path / "model"))(texts)]
        assert scores == pytest.approx(expected.max(1), abs=0.02)
        assert torch_probabilities(tmp_path / "model", texts) == pytest.approx(expected, abs=0.02)
