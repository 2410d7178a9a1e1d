"""What the benchmarks share: the data folder and inputs from it, timing and table printing."""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from newsclf.data.corpus import Corpus, load_corpus
from newsclf.data.reading import read_batches
from newsclf.data.split import Split
from newsclf.recipe.sections import DataSpec

GLOVE = "glove.6B.50d.100k.txt.gz"
LANGUAGES = "Arabic German Hindi Igbo Japanese Korean Russian Swahili Thai Tigrinya Vietnamese".split()  # noqa: SIM905
SMALL_ROWS, LONG_TEXT_WORDS = 1000, 5000


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("data", type=Path, help="the data folder that docs/benchmarks.md describes")
    return arguments


def corpus(path: Path, seed: int = 42, **spec: object) -> Corpus:
    return load_corpus(DataSpec(source=str(path), **spec), seed)


def texts_and_labels(split: Split) -> tuple[list[str], np.ndarray]:
    return split.texts.to_pylist(), split.targets


def test_texts(data: Path, name: str) -> list[str]:
    return pa.Table.from_batches(read_batches(next((data / name).glob("test.*"))))["text"].to_pylist()


def small_and_large(data: Path, scratch: Path) -> list[tuple[int, Path, str]]:
    """(Rows, a CSV of them, a text) from AG News: a few rows and one item, then all the rows and a long text."""
    table, inputs = pq.read_table(data / "ag_news/train.parquet"), []
    texts = table["text"].to_pylist()
    for rows, text in ((SMALL_ROWS, texts[0]), (len(table), " ".join(" ".join(texts).split()[:LONG_TEXT_WORDS]))):
        pyarrow.csv.write_csv(table[:rows], path := scratch / f"rows-{rows}.csv")
        inputs.append((rows, path, text))
    return inputs


def medians(rounds: list[dict[str, float]]) -> dict[str, float]:
    return {who: statistics.median(found[who] for found in rounds) for who in rounds[0]}


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def command(*arguments: object, status: int = 0, environment: dict[str, str] | None = None) -> tuple[float, float]:
    """The seconds and peak megabytes of `python ARGUMENTS`, from start to exit."""
    # A child's peak starts from its parent's size, so a small parent runs it.
    runner = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024);"
        "sys.exit(status)"
    )
    words = [sys.executable, "-c", runner, sys.executable, *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, env=environment)
    if done.returncode != status:
        sys.exit(done.stderr.decode())
    elapsed, megabytes = map(float, done.stdout.split())
    return elapsed, megabytes


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))
