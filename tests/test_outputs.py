"""Output paths: what counts as the same inputs, what a kill leaves, and what Windows allows."""

import shutil
import stat
import sys
from pathlib import Path

import pytest
from toy import QUICK, TOPICS, python

import newsclf
from newsclf import NewsclfError
from newsclf.outputs import writing_file

POOL = QUICK | {"model.kind": "pool", "training.epochs": 1, "training.refit": False, "embeddings.dim": 2}


def write_vectors(path, value):
    path.write_text("".join(f"{word} {value} {len(word)}\n" for word in " ".join(TOPICS.values()).split()))


@pytest.mark.parametrize("command", ["train", "compare", "tune"])
def test_resume_notices_an_edited_vector_file(command, toy_csv, tmp_path):
    vectors = tmp_path / "vectors.txt"
    settings = {
        "train": {"embeddings.source": vectors},
        "compare": {"compare": {"only": {"embeddings.source": str(vectors)}}},
        "tune": {"tune.trials": 1, "tune.space": {"embeddings.source": [str(vectors)]}},
    }[command]

    def run():
        return getattr(newsclf, command)(toy_csv, POOL | settings, out=tmp_path / "out", resume=True)

    write_vectors(vectors, 1)
    first = run()
    write_vectors(vectors, 1)
    assert run() == first
    write_vectors(vectors, 2)
    with pytest.raises(NewsclfError, match="changed"):
        run()


def test_resume_notices_an_edited_encoder_and_a_lost_record(toy_csv, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")

    def run():
        return newsclf.train(toy_csv, POOL | {"embeddings.source": encoder}, out=tmp_path / "model", resume=True)

    first = run()
    (encoder / ".DS_Store").write_text("no part of the encoder")
    assert run() == first
    (encoder / "config.json").write_text((encoder / "config.json").read_text().replace('"gelu"', '"relu"'))
    with pytest.raises(NewsclfError, match="changed"):
        run()
    (tmp_path / "model.recipe.yaml").unlink()
    with pytest.raises(NewsclfError, match="was removed"):
        run()


def test_a_file_is_replaced_only_on_success_and_a_kill_leaves_nothing(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    path.chmod(0o600)
    dying = "with outputs.writing_file(Path(sys.argv[1])) as file: file.write(b'x' * 99999); os._exit(9)"
    done = python("-c", f"import os, sys; from pathlib import Path; from newsclf import outputs\n{dying}", path)
    assert (done.returncode, list(tmp_path.iterdir()), path.read_text()) == (9, [path], "earlier")
    with writing_file(path) as file:
        file.write(b"later")
    assert (list(tmp_path.iterdir()), path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ([path], "later", 0o600)


@pytest.fixture
def windows_rules(monkeypatch):
    """As on Windows: no moving a file that is open or mapped."""

    def refusing(move):
        def checked(source, target):
            in_use = [line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
            in_use += [link.resolve() for link in Path("/proc/self/fd").iterdir()]
            for path in in_use:
                assert not any(Path(path).is_relative_to(Path(end).resolve()) for end in (source, target)), path
            return move(source, target)

        return checked

    for name in ("rename", "replace"):
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("kind", ["svm", "pool", "transformer"])
def test_runs_keep_to_the_rules_of_windows(kind, toy_csv, tiny_encoder, tmp_path, windows_rules):
    settings = {"model.kind": kind, "training.epochs": 1, "training.refit": False, "embeddings.source": tiny_encoder}
    for _ in range(2):
        assert newsclf.train(toy_csv, settings, out=tmp_path / "model", overwrite=True).path.is_dir()
    assert newsclf.compare(toy_csv, settings | {"compare": kind}, out=tmp_path / "compared").standings
