"""Every command from start to exit, with its peak memory: on 1,000 rows of AG News, and on all of them."""

import os
import sys
import tempfile
from pathlib import Path

from common import command, parser, print_header, print_row, small_and_large

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from hub_stand_in import WRITE_TOKEN, HubStandIn


def measure(rows: Path, text: str, folder: Path) -> dict[str, tuple[float, float]]:
    """Commands that take a model get the one that `train` made of the same rows."""
    model = folder / "model"
    lines = {
        "check": ["check", rows],
        "train --preset fast": ["train", rows, "--preset", "fast", "--out", folder / "fast"],
        "train": ["train", rows, "--out", model],
        "compare": ["compare", rows, "--out", folder / "comparison"],
        "tune --preset fast --trials 5": ["tune", rows, "--preset", "fast", "--trials", 5, "--out", folder / "search"],
        "evaluate": ["evaluate", model, rows],
        "predict --input": ["predict", model, "--input", rows, "--output", folder / "predicted.csv", "--overwrite"],
        "explain": ["explain", model, text],
        "embeddings --out": ["embeddings", model, "--out", folder / "maps"],
        "export": ["export", model, "--out", folder / "onnx"],
    }
    figures = {name: command("-m", "newsclf", *arguments) for name, arguments in lines.items()}
    with HubStandIn() as hub:
        environment = os.environ | hub.environment(folder / "home") | {"HF_TOKEN": WRITE_TOKEN}
        return figures | {"push": command("-m", "newsclf", "push", model, "news", environment=environment)}


def main(data: Path, scratch: Path) -> None:
    columns = [measure(path, text, scratch / path.stem) for _, path, text in small_and_large(data, scratch)]
    print_header("Command", "Small: seconds", "MB", "Large: seconds", "MB")
    for name, arguments, status in (("--help", [], 0), ("train", ["sample", "training.epoch=1"], 2)):
        elapsed, megabytes = command("-m", "newsclf", name, *arguments, status=status)
        print_row(f"`{name}`" + ", with a mistyped key" * bool(status), f"{elapsed:.1f}", f"{megabytes:,.0f}", "", "")
    for when in ("compiling the kernels", "again"):
        arguments = ["train", "sample", "--preset", "fast", "--out", scratch / "sample", "--overwrite"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
        elapsed, megabytes = command("-m", "newsclf", *arguments, environment=environment)
        print_row(f"`train sample --preset fast`, {when}", f"{elapsed:.1f}", f"{megabytes:,.0f}", "", "")
    for name in columns[0]:
        print_row(f"`{name}`", *(f"{column[name][0]:.1f} | {column[name][1]:,.0f}" for column in columns))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(parser(__doc__).parse_args().data, Path(folder))
