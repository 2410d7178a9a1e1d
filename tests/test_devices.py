"""Training where torch counts several GPUs. The arithmetic still runs on the CPU."""

import torch
from toy import QUICK

import newsclf


def test_several_gpus_leave_the_batch_as_it_is(toy_csv, tmp_path, monkeypatch):
    settings = QUICK | {"model.kind": "pool", "training.epochs": 2, "training.use_cpu": False}
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # or a CUDA build would look for the four
    alone = newsclf.train(toy_csv, settings, out=tmp_path / "one")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    several = newsclf.train(toy_csv, settings, out=tmp_path / "four")
    assert several.metrics["history"] == alone.metrics["history"]
