import functools
import gc

import pandas as pd
import pytest
from hub_stand_in import HubStandIn
from hypothesis import settings
from toy import FILLER, QUICK, TOPICS, toy_rows, write_csv

import newsclf

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # as the command does
SLOWEST = ("test_docs", "test_browser", "test_faults", "test_distributed", "test_ray", "test_remote_code", "test_serve")


def pytest_collection_modifyitems(items):
    """The slowest files first, so that no worker is left running one of them alone at the end."""
    items.sort(key=lambda item: item.path.stem not in SLOWEST)


@pytest.fixture(scope="session")
def toy_csv(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("data") / "toy.csv", toy_rows())


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a stock BERT with random weights, which knows the toy words."""
    from transformers import BertConfig, BertModel, BertTokenizer, set_seed

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *FILLER.split(), *" ".join(TOPICS.values()).split()]
    words += ["quasar", "umpire"]  # words that no toy row has
    folder = tmp_path_factory.mktemp("encoder")
    set_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(
        BertConfig(vocab_size=len(words), max_position_embeddings=64, initializer_range=0.15, **sizes)
    ).save_pretrained(folder)
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory, tiny_encoder):
    """`trained(kind, multi_label=False)`: the folder of a toy model, trained once and shared. Do not change it."""

    @functools.cache
    def folder(kind, multi_label):
        extras = (
            {
                "embeddings.source": tiny_encoder,
                "training.epochs": 12,
                "training.learning_rate": 0.003,
                "training.embedding_learning_rate": 0.01,
                "training.batch_size": 8,
            }
            if kind == "transformer"
            else {}
        )
        if kind == "deep_cnn":  # its three layers can stall for some epochs on so few rows
            extras = {"training.epochs": 20, "training.patience": 20}
        data = pd.DataFrame(toy_rows(multi_label=multi_label), columns=["text", "label"])
        return newsclf.train(
            data, QUICK | {"model.kind": kind} | extras, out=tmp_path_factory.mktemp(kind) / "model"
        ).path

    return lambda kind, multi_label=False: folder(kind, multi_label)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with HubStandIn() as hub:
        hub.serving_this_process(monkeypatch, tmp_path / "home")
        yield hub
