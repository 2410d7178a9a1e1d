"""Fetching encoders from the Hub, and each way in which that fails."""

import io
import json
import sys
from collections import Counter

import pytest
from huggingface_hub import constants
from tokenizers import Tokenizer
from toy import EXAMPLES, TOPICS, python, toy_rows

import newsclf
from newsclf import NewsclfError
from newsclf.vectors.encoder import encoder_for
from newsclf.vectors.pretrained import ENGLISH, ENGLISH_TO_FINE_TUNE, MULTILINGUAL

REPO = "others/encoder"


@pytest.fixture
def files(tiny_encoder):
    return {path.name: path.read_bytes() for path in tiny_encoder.iterdir()}


@pytest.fixture
def without_vocabulary(files):
    config = json.dumps({"tokenizer_class": "AlbertTokenizer"}).encode()
    return {name: files[name] for name in ("config.json", "model.safetensors")} | {"tokenizer_config.json": config}


def train(data, out, kind="pool"):
    return newsclf.train(data, {"model.kind": kind, "embeddings.source": REPO, "training.epochs": 1}, out=out)


@pytest.mark.parametrize(
    ("word", "english", "chosen"),
    [
        ("bank", ENGLISH, ENGLISH),
        ("bank", ENGLISH_TO_FINE_TUNE, ENGLISH_TO_FINE_TUNE),
        ("банк", ENGLISH, MULTILINGUAL),
    ],
)
def test_a_push_to_a_default_encoder_changes_nothing_online_or_off(hub, files, monkeypatch, word, english, chosen):
    for name in (english, chosen):
        hub.add("model", name, dict.fromkeys(files, b"pushed later"))
        hub.repos["model", name].history.append(files)
    for offline in (False, True):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
        encoder = encoder_for(Counter([word]), english)
        assert encoder.name == chosen
        assert (encoder.folder / "model.safetensors").read_bytes() == files["model.safetensors"]


def test_a_default_encoder_is_asked_of_the_hub_only_while_a_file_is_missing(hub, files):
    hub.add("model", ENGLISH, dict.fromkeys(files, b"pushed later"))
    hub.repos["model", ENGLISH].history.append(files)
    weights = encoder_for(Counter(["bank"])).folder / "model.safetensors"
    hub.requests.clear()
    encoder_for(Counter(["bank"]))
    assert not hub.requests
    weights.resolve().unlink()
    weights.unlink()
    encoder_for(Counter(["bank"]))
    assert weights.read_bytes() == files["model.safetensors"]


def test_a_gated_model_says_where_to_ask(hub, files, toy_csv, tmp_path):
    hub.add("model", REPO, files, gated=True)
    with pytest.raises(NewsclfError, match=f"is gated. Ask for access at {hub.url}/{REPO}"):
        train(toy_csv, tmp_path / "model")


def test_a_failed_xet_download_names_the_way_round_it(hub, files, tmp_path):
    hub.add("model", REPO, files)
    env = hub.environment(tmp_path) | {"HF_HUB_DISABLE_XET": "0", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    done = python("-m", "newsclf", "predict", REPO, "A text", env=env)
    assert any("reconstruction" in request for request in hub.requests)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert "set HF_HUB_DISABLE_XET=1" in done.stderr


def test_a_cache_that_cannot_be_written_is_named(hub, files, tmp_path):
    hub.add("model", REPO, files)
    (tmp_path / "home").touch()
    with pytest.raises(NewsclfError, match="is writable and has room"):
        newsclf.load(REPO)


@pytest.mark.parametrize("kind", ["pool", "transformer"])
def test_an_encoder_without_a_vocabulary_is_refused(hub, without_vocabulary, toy_csv, tmp_path, kind):
    hub.add("model", REPO, without_vocabulary)
    with pytest.raises(NewsclfError, match="it has no vocabulary"):
        train(toy_csv, tmp_path / "model", kind)


def test_a_tokenizer_that_exists_only_in_python_is_refused(hub, without_vocabulary, toy_csv, tmp_path):
    config = json.dumps({"tokenizer_class": "EsmTokenizer"}).encode()
    hub.add("model", REPO, without_vocabulary | {"tokenizer_config.json": config, "vocab.txt": b"<unk>\nbank\ngoal"})
    with pytest.raises(NewsclfError, match="EsmTokenizer cannot be saved"):
        train(toy_csv, tmp_path / "model", "transformer")


def test_a_sentencepiece_file_names_the_extra_that_reads_it(hub, without_vocabulary, toy_csv, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    hub.add("model", REPO, without_vocabulary | {"spiece.model": b"pieces"})
    with pytest.raises(NewsclfError, match=r"pip install protobuf 'sentencepiece>=.*'\.\[sentencepiece\]'"):
        train(toy_csv, tmp_path / "model")


def test_an_encoder_with_only_a_sentencepiece_file_is_fine_tuned(hub, without_vocabulary, toy_csv, tmp_path):
    trainer, pieces = pytest.importorskip("sentencepiece").SentencePieceTrainer, io.BytesIO()
    special = {"pad_id": 0, "unk_id": 1, "bos_id": -1, "eos_id": -1, "control_symbols": ["[CLS]", "[SEP]", "[MASK]"]}
    texts = (text.lower() for text, _ in toy_rows())
    trainer.train(sentence_iterator=texts, model_writer=pieces, vocab_size=45, minloglevel=2, **special)
    hub.add("model", REPO, without_vocabulary | {"spiece.model": pieces.getvalue()})
    saved = train(toy_csv, tmp_path / "model", "transformer").path
    tokenizer = Tokenizer.from_file(str(saved / "tokenizer.json"))
    assert tokenizer.get_vocab_size() == 45
    assert "<unk>" not in tokenizer.encode(EXAMPLES["Sports"].replace(",", "")).tokens
    assert newsclf.load(saved).predict([EXAMPLES["Sports"]])[0] in TOPICS
