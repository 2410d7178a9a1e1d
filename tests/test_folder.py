"""A damaged, tampered or newer model folder gets a message. It never sends a kernel out of bounds."""

import copy
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from hub_stand_in import WRITE_TOKEN
from safetensors.numpy import load_file, save_file
from toy import EXAMPLES, QUICK, cli
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

import newsclf
from newsclf import NewsclfError

FAMILIES = ["weighted_svm", "random_forest", "mlp", "blend", "han", "transformer"]
TEXTS = [*EXAMPLES.values(), "", "zebra " * 40]
ODD_VALUES = [-1, 0, 1000, None, "x", []]


@pytest.fixture(params=FAMILIES)
def folder(request, trained, tmp_path):
    return shutil.copytree(trained(request.param), tmp_path / "model")


def refused(folder):
    """A folder that does open must still give a probability for each of its labels."""
    try:
        classifier = newsclf.load(folder)
    except NewsclfError as error:
        assert "\n" not in str(error) and str(folder) in str(error)
        return True
    probabilities = classifier.predict_proba(TEXTS)
    assert probabilities.shape == (len(TEXTS), len(classifier.labels))
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    assert set(classifier.predict(TEXTS)) <= set(classifier.labels)
    return False


def replace(path, write):
    """Loaded weights may be memory-mapped, so a file is never written over."""
    path.unlink(missing_ok=True)
    write(path)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_file_that_is_cut_short_or_missing(folder, name):
    content = (folder / name).read_bytes()
    for size in (len(content) - 3, len(content) // 2, 0):
        (folder / name).write_bytes(content[:size])
        assert refused(folder)
    (folder / name).unlink()
    assert refused(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    config = json.loads((folder / "config.json").read_text())
    config["newsclf"]["format"] += 1
    (folder / "config.json").write_text(json.dumps(config))
    done = cli("predict", folder, "a text")
    assert done.returncode == 2 and "Upgrade newsclf" in done.stderr


def test_tampered_arrays(folder):
    path = folder / "model.safetensors"
    arrays, opened = {name: array.copy() for name, array in load_file(path).items()}, []
    for name in list(arrays)[:: 1 + len(arrays) // 12]:
        array = arrays[name]
        versions = {"missing": None, "short": array[:-1]}
        if array.dtype.kind == "f":
            versions["nan"] = np.full_like(array, np.nan)
        elif name != "ngrams.keys":  # any number is a key
            versions |= {"huge": np.full_like(array, 2**31 - 1), "negative": np.full_like(array, -7)}
        for how, version in versions.items():
            changed = {key: value for key, value in (arrays | {name: version}).items() if value is not None}
            replace(path, lambda path, changed=changed: save_file(changed, path, {"format": "pt"}))
            if not refused(folder):
                opened.append((name, how))
    assert set(opened) <= {("forest.roots", "short")}  # a forest with a tree less is still a forest


def places(value, path=()):
    """The path to every entry of a config, and to the first item of every list."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value[:1]):
        yield (*path, key)
        if isinstance(inner, dict | list):
            yield from places(inner, (*path, key))


@pytest.mark.filterwarnings("ignore:Initializing zero-element")
def test_tampered_settings(folder):
    config, failures = json.loads((folder / "config.json").read_text()), []
    stock = config["newsclf"]["kind"] == "transformer"  # slow to open, and mostly checked by transformers
    read = [key for key in config if not stock or key in ("vocab_size", "id2label", "max_position_embeddings")]
    for path in places({key: config[key] for key in read}):
        for value in ODD_VALUES[:3] if stock else ODD_VALUES:
            inner = changed = copy.deepcopy(config)
            for key in path[:-1]:
                inner = inner[key]
            inner[path[-1]] = value
            (folder / "config.json").write_text(json.dumps(changed))
            try:
                refused(folder)
            except Exception as error:
                failures.append((*path, value, type(error).__name__))
    assert not failures


def test_a_tokenizer_with_ids_beyond_the_tables(folder):
    path = Path(folder, "tokenizer.json")
    tokenizer = json.loads(path.read_text())
    tokenizer["model"]["vocab"]["cricket"] = 10**6
    path.write_text(json.dumps(tokenizer))
    assert refused(folder)


def test_a_tokenizer_that_adds_ids_beyond_the_tables(folder):
    """Neither padding nor a template's ids are part of the vocabulary."""
    path = Path(folder, "tokenizer.json")
    tokenizer = json.loads(path.read_text())
    text = [{"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": "x", "type_id": 0}}]
    special = {"x": {"id": "x", "ids": [2**30], "tokens": ["x"]}}
    template = {"type": "TemplateProcessing", "single": text, "pair": text, "special_tokens": special}
    path.write_text(json.dumps(tokenizer | {"post_processor": template}))
    assert refused(folder)
    padding = {"strategy": {"Fixed": 8}, "direction": "Right", "pad_id": 2**30, "pad_type_id": 0, "pad_token": "x"}
    path.write_text(json.dumps(tokenizer | {"padding": padding}))
    assert refused(folder) or newsclf.load(folder).kind == "transformer"  # which sets its own padding


def test_zeroed_weights_are_refused(folder):
    path = folder / "model.safetensors"
    content = path.read_bytes()
    path.write_bytes(content[: -len(content) // 3] + bytes(-(-len(content) // 3)))  # as a crash may leave it
    assert refused(folder)
    path.write_bytes(content)
    zeros = {name: array * (array.dtype.kind != "f") for name, array in load_file(path).items()}
    replace(path, lambda path: save_file(zeros, path, {"format": "pt"}))
    assert refused(folder)


def test_another_models_tokenizer_is_refused(folder):
    path = Path(folder, "tokenizer.json")
    tokenizer = json.loads(path.read_text())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["cricket"], vocabulary["bank"] = vocabulary["bank"], vocabulary["cricket"]
    path.write_text(json.dumps(tokenizer))
    assert refused(folder)


@pytest.mark.parametrize("edit", [{"priors": [1e308, 0, 0]}, {"calibration": {"scale": 1e308, "shift": 0}}])
def test_numbers_that_would_overflow_are_refused(folder, edit):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | edit))
    assert refused(folder)


@pytest.mark.parametrize("kind", ["blend", "transformer"])
def test_a_folder_that_trainer_saved_is_healthy(kind, trained, hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", WRITE_TOKEN)
    model, tokenizer = (
        auto.from_pretrained(trained(kind)) for auto in (AutoModelForSequenceClassification, AutoTokenizer)
    )
    Trainer(model, TrainingArguments(tmp_path / "work"), processing_class=tokenizer).save_model(tmp_path / "again")
    again = newsclf.load(tmp_path / "again")
    assert again.metrics == {}
    assert again.predict_proba(TEXTS) == pytest.approx(newsclf.load(trained(kind)).predict_proba(TEXTS), abs=1e-3)
    assert cli("push", tmp_path / "again", "news").returncode == 0


@pytest.mark.parametrize("kind", ["weighted_svm", "transformer"])
def test_a_classifier_stays_the_model_that_was_loaded(kind, trained, toy_csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = newsclf.load(shutil.copytree(trained(kind), "model"))
    newsclf.train(toy_csv, QUICK | {"model.kind": "naive_bayes"}, out="model", overwrite=True)
    monkeypatch.chdir(tmp_path.parent)
    for classifier in (first, pickle.loads(pickle.dumps(first))):
        assert classifier.kind == classifier.metrics["settings"]["model"]["kind"] == kind
        assert classifier.predict(list(EXAMPLES.values())) == list(EXAMPLES)
    assert first.folder.config.version == newsclf.__version__
