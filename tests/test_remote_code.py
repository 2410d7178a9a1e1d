"""Loading a model: by `pipeline()` where newsclf is absent, and by `newsclf.load`, which runs none of its code."""

import json
import pickle
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from clean_environment import PYTHON, install
from hub_stand_in import WRITE_TOKEN
from toy import EXAMPLES, TOPICS

import newsclf
from newsclf import export, models
from newsclf.hub import push
from newsclf.saved.folder import CODE_FILES

TEXTS = [*EXAMPLES.values(), ""]
WITHOUT_NEWSCLF = """
import importlib.util, json, sys
from transformers import pipeline
assert not importlib.util.find_spec("newsclf") and not importlib.util.find_spec("numba")
names, texts, snippets = json.loads(sys.argv[1])
for code in snippets:
    exec(code, {})
pipelines = [pipeline("text-classification", model=name, trust_remote_code=True, top_k=None) for name in names]
print(json.dumps([[{row["label"]: row["score"] for row in rows} for rows in run(texts)] for run in pipelines]))
"""


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_pipeline_needs_only_transformers_and_torch(trained, hub, tmp_path):
    folders = [trained("blend"), trained("logistic", multi_label=True), trained("han")]
    push(folders[0], "owner/news")
    cards = [files["README.md"].decode() for files in (files_of(folders[1]), hub.repos["model", "owner/news"].files)]
    snippets = [re.search(r"```python\n(.*?)```", card, re.DOTALL)[1] for card in cards]
    environment = install(["transformers", "torch"], tmp_path / "site") | hub.environment(tmp_path / "other home")
    done = subprocess.run(
        [*PYTHON, "-B", "-c", WITHOUT_NEWSCLF, json.dumps([["owner/news", *map(str, folders[1:])], TEXTS, snippets])],
        env=environment | {"HF_TOKEN": WRITE_TOKEN},
        cwd=folders[1],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    local, remote, scores = done.stdout.splitlines()
    assert (local.count("'label'"), remote.count("'label'")) == (len(TOPICS), 1)
    for classifier, rows in zip(map(newsclf.load, folders), json.loads(scores), strict=True):
        found = np.array([[row[label] for label in classifier.labels] for row in rows])
        assert found == pytest.approx(classifier.predict_proba(TEXTS), abs=0.01)


def test_the_saved_code_is_the_packages_own(trained):
    source = Path(models.__file__).parent
    assert {path.name for path in source.glob("*.py")} == {*CODE_FILES, "__init__.py"}
    assert all((trained("cnn") / name).read_bytes() == (source / name).read_bytes() for name in CODE_FILES)


def test_the_model_file_imports_all_the_others_itself(trained):
    """From a local folder, transformers 5.0 to 5.4 copy these alone."""
    from transformers.dynamic_module_utils import get_relative_imports

    imported = get_relative_imports(trained("cnn") / "modeling.py")
    assert {f"{name}.py" for name in ("modeling", *imported)} == set(CODE_FILES)


@pytest.mark.parametrize("kind", ["blend", "mlp"])
def test_a_model_takes_a_new_head_for_other_labels(trained, kind):
    import torch
    from transformers import AutoModelForSequenceClassification as Auto

    before = Auto.from_pretrained(trained(kind)).state_dict()
    torch.use_deterministic_algorithms(True)  # which fills unset memory with NaN
    try:
        model = Auto.from_pretrained(trained(kind), num_labels=5, ignore_mismatched_sizes=True)
    finally:
        torch.use_deterministic_algorithms(False)
    result = model(torch.tensor([[5, 6, 7]]), labels=torch.tensor([4]))
    assert result.logits.shape == (1, 5)
    assert result.loss.item() == pytest.approx(np.log(5), abs=1)
    for name, weight in model.state_dict().items():
        assert weight.shape != before[name].shape or torch.equal(weight, before[name])


def test_load_takes_a_hub_id_and_a_revision(trained, hub):
    first = push(trained("logistic"), "owner/news").revision
    push(trained("cnn"), "owner/news")
    assert newsclf.load("owner/news").kind == "cnn"
    assert newsclf.load("owner/news", revision=first).kind == "logistic"
    with pytest.raises(newsclf.NewsclfError, match="no revision 'v9'"):
        newsclf.load("owner/news", revision="v9")


def test_a_private_model_needs_a_login(trained, hub, monkeypatch):
    push(trained("logistic"), "owner/news")
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(newsclf.NewsclfError, match="hf auth login"):
        newsclf.load("owner/news")


@pytest.mark.parametrize("kind", ["cnn", "han", "transformer"])
def test_a_models_code_is_neither_downloaded_nor_run(trained, hub, tmp_path, kind):
    folder = shutil.copytree(trained(kind), tmp_path / "model")
    for name in CODE_FILES:
        (folder / name).write_text("raise SystemExit('the folder was trusted')")
    config = json.loads((folder / "config.json").read_bytes())
    config["auto_map"] = {"AutoConfig": "configuration.Theirs", "AutoModelForSequenceClassification": "modeling.Theirs"}
    (folder / "config.json").write_text(json.dumps(config))
    hub.add("model", "others/news", files_of(folder))
    for model in (folder, "others/news"):
        assert newsclf.load(model).predict(EXAMPLES.values()) == list(EXAMPLES)
    assert not any(request.endswith(".py") for request in hub.requests)
    assert export(folder, tmp_path / "onnx").largest_difference < 1e-4


def test_pickled_weights_are_refused_unopened(trained, hub, tmp_path):
    folder = shutil.copytree(trained("cnn"), tmp_path / "model")
    (folder / "model.safetensors").unlink()
    (folder / "pytorch_model.bin").write_bytes(pickle.dumps({}))
    hub.add("model", "others/news", files_of(folder))
    for model in (folder, "others/news"):
        with pytest.raises(newsclf.NewsclfError, match="pickled weights are never opened"):
            newsclf.load(model)
    assert not any(request.endswith(".bin") for request in hub.requests)


def test_another_librarys_remote_code_is_refused(hub):
    config = {"model_type": "theirs", "auto_map": {"AutoConfig": "theirs.Config"}}
    hub.add("model", "others/news", {"config.json": json.dumps(config).encode(), "theirs.py": b"raise SystemExit"})
    with pytest.raises(newsclf.NewsclfError, match="not a model that newsclf saved"):
        newsclf.load("others/news")


@pytest.mark.parametrize("prefix", ["", "_"])
def test_kernels_that_a_config_names_are_not_fetched(trained, hub, tmp_path, prefix):
    folder = shutil.copytree(trained("transformer"), tmp_path / "model")
    named = {f"{prefix}{part}_implementation": "others/kernels" for part in ("attn", "experts")}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_bytes()) | named))
    assert newsclf.load(folder).predict(EXAMPLES.values()) == list(EXAMPLES)
    assert not hub.requests
