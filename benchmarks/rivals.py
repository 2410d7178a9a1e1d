"""Timing our models and their peers in turn, on the same cores.

Every timed pass starts from a freshly loaded model and new string objects, so no cache has met the texts.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from common import corpus, medians, seconds, texts_and_labels

import newsclf
from newsclf.text.ragged import pack_strings

ROUNDS = 5
PRESETS = ("fast", "balanced")
Predictor = Callable[[list[str]], object]


def rate(load: Callable[[], Predictor], texts: list[str], batch: int) -> float:
    predict, fresh = load(), [text.encode().decode() for text in texts]
    predict(["Warm up; the kernels #39; <b>load</b> — café"] * 2)
    batches = [fresh[start : start + batch] for start in range(0, len(fresh), batch)]
    return len(texts) / seconds(lambda: [predict(rows) for rows in batches])


def side_by_side(
    models: Path, trained_on: str, texts: list[str], batch: int, entrants: Sequence[str] = (), turns: int = ROUNDS
) -> dict[str, float]:
    """The median texts a second of each entrant, or by default of all."""
    import fasttext
    import peers

    model = fasttext.load_model(str(models / f"{trained_on}.bin"))
    lines = [f"{line}\n" for line in peers.normalise(texts)]  # not counted against fastText
    loaders: dict[str, Callable[[], Predictor]] = {
        **{name: lambda name=name: newsclf.load(models / f"{trained_on}-{name}").predict for name in PRESETS},
        "fastText": lambda: lambda rows: model.f.multilinePredict(rows, 1, 0.0, "strict"),
        "Model2Vec": lambda: peers.static_model().encode,
        "limit": lambda: lambda rows: np.count_nonzero(pack_strings(rows).values == ord(" ")),
    }
    rounds = [
        {who: rate(loaders[who], lines if who == "fastText" else texts, batch) for who in entrants or loaders}
        for _ in range(turns)
    ]
    return medians(rounds)


def on_cores(count: int, task: str, models: Path) -> Any:
    """What the running script prints last, when it is run again for one task on that many cores."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
    arguments = ["taskset", "-c", cores, sys.executable, *sys.argv, "--models", models, "--task", task]
    rates = subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1]
    (models / f"{task}-{count}.json").write_bytes(rates)  # for chart.py
    return json.loads(rates)


def train_rivals(source: Path, models: Path, presets: Sequence[str] = PRESETS) -> None:
    """Train fastText and the presets on a data folder, where `models` lacks them, under the folder's name."""
    import peers

    if not (saved := models / f"{source.name}.bin").exists():
        peers.fit_fasttext(*texts_and_labels(corpus(source).splits["train"]), seed=0).model.save_model(str(saved))
    for preset in presets:
        if not (saved := models / f"{source.name}-{preset}").exists():
            newsclf.train(source, preset=preset, out=saved)
