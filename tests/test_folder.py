"""A damaged, tampered or newer model folder gets a message. It never sends a kernel out of bounds."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from toy import EXAMPLES, cli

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
