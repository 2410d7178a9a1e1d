"""The figures of docs/scaling.md: training and prediction as the rows grow, and two processes against one.

Larger data sets are copies of AG News, made distinct by a code word at the start of each text. They measure time
and memory, not accuracy. Memory is the peak, sampled every 20 ms on Linux.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
from common import GLOVE, command, parser, print_header, print_row

MODELS = {"fast": ["--preset", "fast"], "balanced": ["training.epochs=1"]}


def copies(data: Path, path: Path, rows: int) -> Path:
    table = pq.read_table(data / "ag_news/train.parquet")
    with pq.ParquetWriter(path, table.schema) as writer:
        for number, start in enumerate(range(0, rows, len(table))):
            texts = pc.binary_replace_slice(table["text"], 0, 0, f"copy{number} ")
            writer.write_table(table.set_column(0, table.field("text"), texts)[: rows - start])
    return path


def watched(*arguments: object) -> tuple[float, float, float]:
    """Seconds, then megabytes: anonymous memory, and all that is resident, with mapped files that can be evicted."""
    started, peaks = time.perf_counter(), {"RssAnon": 0, "VmRSS": 0}
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for name, size in re.findall(r"(RssAnon|VmRSS):\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peaks[name] = max(peaks[name], int(size))
            time.sleep(0.02)
    if process.returncode:
        sys.exit("The command failed.")
    return time.perf_counter() - started, peaks["RssAnon"] / 1024, peaks["VmRSS"] / 1024


def training(data: Path, scratch: Path, sizes: list[int], models: list[str]) -> None:
    print_header("Model", "Rows", "Seconds", "Memory (MB)", "With mapped files (MB)")
    for times in sizes:
        rows = times * pq.read_metadata(data / "ag_news/train.parquet").num_rows
        source = copies(data, scratch / "train.parquet", rows)
        for name in models:
            out = scratch / f"{name}-{times}"
            figures = watched("-m", "newsclf", "train", source, *MODELS[name], "--out", out)
            print_row(name, f"{rows:,}", *(f"{figure:,.0f}" for figure in figures))


def prediction(data: Path, scratch: Path, model: Path) -> None:
    print_header("Rows", "Seconds", "Memory (MB)")
    for rows in (300_000, 3_000_000):
        source = copies(data, scratch / "input.parquet", rows)
        seconds, memory = command(
            "-m", "newsclf", "predict", model, "--input", source, "--output", scratch / "out.csv", "--overwrite"
        )
        print_row(f"{rows:,}", f"{seconds:.1f}", f"{memory:.0f}")


def processes(data: Path, scratch: Path) -> None:
    print_header("Processes, one thread each", "Validation accuracy", "Seconds")
    os.environ.update(OMP_NUM_THREADS="1", GLOO_SOCKET_IFNAME=socket.if_nameindex()[0][1])
    train = ["-m", "newsclf", "train", "agnews_cnn", f"data.source={data / 'ag_news'}"]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port=29517"]
    for count, launcher in ((1, []), (2, torchrun)):
        out = scratch / f"processes-{count}"
        seconds, _ = command(*launcher, *train, f"embeddings.source={data / GLOVE}", "--out", out)
        accuracy = json.loads((out / "metrics.json").read_text())["validation"]["accuracy"]
        print_row(count, f"{accuracy:.2%}", f"{seconds:.0f}")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("part", choices=["training", "prediction", "processes"])
    options.add_argument("--times", type=int, nargs="+", default=[1, 10], help="training: multiples of AG News")
    options.add_argument("--presets", nargs="+", choices=MODELS, default=list(MODELS), help="training")
    options.add_argument("--model", type=Path, default=Path("runs/cnn"), help="prediction: a model folder")
    chosen = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if chosen.part == "training":
            training(chosen.data, Path(folder), chosen.times, chosen.presets)
        elif chosen.part == "prediction":
            prediction(chosen.data, Path(folder), chosen.model)
        else:
            processes(chosen.data, Path(folder))
