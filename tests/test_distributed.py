"""Data-parallel training, in two real processes on loopback."""

import socket

import pytest
from forking import Command
from torch import distributed
from toy import EXAMPLES, python, quick_overrides, toy_rows, write_csv

import newsclf

LOOPBACK = {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1], "MASTER_ADDR": "127.0.0.1"}
CNN = [*quick_overrides(), "model.kind=cnn", "training.epochs=3"]


def pair(*arguments, second=(), prepare=None):
    """Two processes, set up as by torchrun, without its seconds of imports. `second` adds to one's arguments."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = distributed.TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
    env = LOOPBACK | {"MASTER_PORT": str(store.port), "WORLD_SIZE": "2", "TORCHELASTIC_USE_AGENT_STORE": "True"}
    commands = [
        Command("train", *arguments, *extra, env=env | {"RANK": rank, "LOCAL_RANK": rank}, prepare=prepare)
        for rank, extra in (("0", ()), ("1", second))
    ]
    return [command.wait() for command in commands]


def test_torchrun_trains_one_model_and_prints_once(toy_csv, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    done = python(*launcher, "-m", "newsclf", "train", toy_csv, *CNN, "model.kind=blend", env=LOOPBACK, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Macro F1") == done.stderr.count("Epoch 1 of") == done.stderr.count("Fitting again") == 1
    assert "Warning" not in done.stderr
    assert sorted(path.name for path in tmp_path.glob("runs/*")) == ["toy", "toy.recipe.yaml", "toy.report.html"]
    assert newsclf.load(tmp_path / "runs/toy").predict(list(EXAMPLES.values())) == list(EXAMPLES)


@pytest.mark.parametrize("kind", ["cnn", "mlp", "transformer"])
def test_two_processes_take_the_steps_of_one(kind, tiny_encoder, tmp_path):
    """Without dropout, and with rows that fill every batch, only rounding sets the two apart."""
    data = write_csv(tmp_path / "data.csv", toy_rows(256 if kind != "transformer" else 240))
    settings = [*CNN, f"model.kind={kind}", "model.dropout=0", "training.batch_size=16", "training.epochs=2"]
    settings += ["training.refit=false"]
    settings += ["data.validation_share=0.2" if kind == "transformer" else "data.validation_share=0.25"]
    settings += {
        "cnn": ["model.channel_dropout=0", "training.gradient_accumulation_steps=2"],
        "mlp": ["training.max_grad_norm=0.1"],
        "transformer": [f"embeddings.source={tiny_encoder}", "training.learning_rate=0.002", "training.bf16=false"],
    }[kind]
    settings += ["model.word_dropout=0"] * (kind != "mlp")
    main, worker = pair(data, *settings, "--out", tmp_path / "two")
    assert (main.returncode, worker.returncode, worker.stdout) == (0, 0, ""), main.stderr
    assert "Epoch" in main.stderr and "Epoch" not in worker.stderr
    one, two = newsclf.train(data, settings, out=tmp_path / "one").metrics, newsclf.load(tmp_path / "two").metrics
    for alone, shared in zip(one["history"], two["history"], strict=True):
        assert shared["train_loss"] == pytest.approx(alone["train_loss"], rel=0.003)
        assert shared["score"] == pytest.approx(alone["score"], abs=0.02)


def die_in_the_third_epoch():
    from test_faults import ClassifierTrainer, kill_after

    kill_after(ClassifierTrainer, "_save_rng_state", "fit/*", 3)


def test_two_processes_resume_to_the_same_model(toy_csv, tmp_path):
    arguments = [toy_csv, *CNN, "training.epochs=5", "--resume", "--out"]
    pair(*arguments, tmp_path / "whole")
    assert all(done.returncode for done in pair(*arguments, tmp_path / "broken", prepare=die_in_the_third_epoch))
    assert "Resuming" in pair(*arguments, tmp_path / "broken")[0].stderr
    assert (tmp_path / "broken/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()


def test_a_kind_that_cannot_be_shared_is_trained_by_the_main_process(toy_csv, tmp_path):
    main, worker = pair(toy_csv, "--preset", "fast", "--out", tmp_path / "model")
    assert (main.returncode, worker.returncode, worker.stdout) == (0, 0, "")
    assert "one process" in main.stderr and newsclf.load(tmp_path / "model").kind == "weighted_svm"


def hurry():
    newsclf.training.distributed.GRACE_SECONDS = 0


@pytest.mark.parametrize(
    ("both", "second", "message"),
    [
        (["--label", "topic"], [], "no label column"),  # which only the main process meets
        (["training.learning_rate=1e30"], [], "diverged"),  # both
        ([], ["seed=1"], "different recipes or data"),  # only the other
    ],
)
def test_an_error_ends_both_with_one_message(both, second, message, toy_csv, tmp_path):
    ends = pair(toy_csv, *CNN, *both, "--out", tmp_path / "model", second=second, prepare=hurry)
    printed = "".join(done.stderr for done in ends)
    assert [done.returncode for done in ends] == [2, 2], printed
    assert printed.count("Error") == 1 and message in printed and "Traceback" not in printed
    assert not any(tmp_path.iterdir())
