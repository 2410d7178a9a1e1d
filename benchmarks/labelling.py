"""Test accuracy of what `Labeller` trains, when the true labels answer its questions about the train split."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from common import parser, print_header, print_row

import newsclf
from newsclf.data.labelled import read_labelled
from newsclf.recipe.sections import DataSpec

ANSWERS = {"ag_news": 200, "banking77": 770}
DESCRIPTIONS = {"Sci/Tech": "science and technology"}
AT_A_TIME = 10


def main(data: Path, names: list[str]) -> None:
    print_header("Set", "Answers", "The page's estimate", "Test accuracy", "Slowest answer and next text, ms")
    for name in names:
        rows, _, schema, _ = read_labelled(DataSpec(source=str(data / name)))
        pool = rows.numbered(schema.labels, multi_label=False)
        classes = {label: DESCRIPTIONS.get(label) for label in schema.labels}
        with tempfile.TemporaryDirectory() as out:
            labeller = newsclf.Labeller(pa.table({"text": pool.texts}), classes, out=out)
            for _ in range(ANSWERS[name] // AT_A_TIME):
                for item in labeller.next(AT_A_TIME):
                    labeller.answer(item.row, schema.labels[pool.targets[item.row]])
            progress, run = labeller.progress(), labeller.train()
            accuracy, waits = newsclf.evaluate(run.load(), data / name).accuracy, []
            for _ in range(AT_A_TIME):  # as the page does it, while the guesses catch up
                started = time.perf_counter()
                (item,) = labeller.next(wait=False)
                labeller.answer(item.row, schema.labels[pool.targets[item.row]])
                waits.append(time.perf_counter() - started)
            labeller.progress()  # which waits for them
        estimate = "{:.1%} ({:.1%} to {:.1%})".format(progress.accuracy, *progress.interval)
        print_row(name, ANSWERS[name], estimate, f"{accuracy:.2%}", f"{1000 * np.max(waits):.0f}")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", choices=ANSWERS, default=[*ANSWERS])
    given = arguments.parse_args()
    main(given.data, given.sets)
