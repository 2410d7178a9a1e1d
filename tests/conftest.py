import functools

import pandas as pd
import pytest
from hypothesis import settings
from toy import QUICK, toy_rows, write_csv

import newsclf

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def toy_csv(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("data") / "toy.csv", toy_rows())


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """`trained(kind, multi_label=False)`: the folder of a toy model, trained once and shared. Do not change it."""

    @functools.cache
    def folder(kind, multi_label):
        data = pd.DataFrame(toy_rows(multi_label=multi_label), columns=["text", "label"])
        return newsclf.train(data, QUICK | {"model.kind": kind}, out=tmp_path_factory.mktemp(kind) / "model").path

    return lambda kind, multi_label=False: folder(kind, multi_label)
