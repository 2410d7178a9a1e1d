"""The private parts of other libraries that we rely on. Each test fails when its library moves that part."""

import asyncio

import numpy as np
import pytest
import torch
from numba.core import cpu
from toy import QUICK
from transformers import Trainer

import newsclf
from newsclf.kernels import hashing, jit
from newsclf.training.neural.optimizer import rows_of
from newsclf.training.neural.trainer import ClassifierTrainer

TRAINER_OVERRIDES = {"_get_train_sampler", "_get_grad_norm", "_clip_grad_norm", "_save_rng_state"}


def test_numba_loads_through_our_cache_without_readying_its_compiler(monkeypatch):
    jit.kernel(hashing.table_size)(20)
    again = jit.kernel(hashing.table_size)
    monkeypatch.setattr(cpu.CPUContext, "refresh", lambda _: pytest.fail("numba readied its compiler"))
    assert again(20) == 64
    assert again.stats.cache_hits
    assert "newsclf-" in again.stats.cache_path


def test_numba_still_compiles_without_reference_counts():
    from numba.core.errors import NumbaError

    with pytest.raises(NumbaError, match="NRT"):
        jit.borrowing(lambda size: np.zeros(size).sum())(3)


def test_a_helper_runs_inside_a_kernel_and_has_no_machine_code_of_its_own():
    assert jit.borrowing(lambda key: hashing.scatter(key))(1) == int(hashing.GOLDEN) >> 32
    with pytest.raises(KeyError):
        hashing.scatter(1)


def test_numba_counts_leading_and_trailing_zeros():
    from numba import njit
    from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

    assert njit(lambda bits: (leading_zeros(bits), trailing_zeros(bits)))(np.uint64(40)) == (58, 3)


def test_trainer_calls_each_private_method_that_we_override(toy_csv, tmp_path, monkeypatch):
    ours = {name for name in vars(ClassifierTrainer) if name.startswith("_") and not name.startswith("__")}
    assert ours & set(vars(Trainer)) == TRAINER_OVERRIDES
    called = set()

    def watched(name, method):
        return lambda *arguments, **options: called.add(name) or method(*arguments, **options)

    for name in TRAINER_OVERRIDES:
        monkeypatch.setattr(ClassifierTrainer, name, watched(name, getattr(ClassifierTrainer, name)))
    settings = QUICK | {"model.kind": "pool", "training.epochs": 1, "training.max_grad_norm": 1}
    newsclf.train(toy_csv, settings, out=tmp_path / "model")
    assert called == TRAINER_OVERRIDES


def test_torch_gives_a_sparse_gradients_rows_without_sorting_them():
    table = torch.nn.Embedding(5, 1, sparse=True)
    table(torch.tensor([1, 3])).sum().backward()
    rows, values = rows_of(table.weight.grad)
    assert (rows.tolist(), values.tolist()) == ([1, 3], [[1], [1]])


def test_gradio_downloads_addresses_through_the_function_that_we_replace(trained, hub):
    gr = pytest.importorskip("gradio")
    from newsclf.app.models import Models
    from newsclf.app.page import build_page

    build_page(Models([trained("logistic")]))
    with pytest.raises(gr.Error, match="not addresses"):
        asyncio.run(gr.File().async_move_resource_to_block_cache(f"{hub.url}/news.csv"))
    assert not hub.requests
