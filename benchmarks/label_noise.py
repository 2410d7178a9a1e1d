"""How well `newsclf check` finds wrong labels: 5% of AG News's training labels are changed at random."""

import numpy as np
import pandas as pd
from common import parser, print_header, print_row

from newsclf.experiments.checking import MISLABELLED, check

NOISE, TOP = 0.05, 1000


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=3)
    options = arguments.parse_args()
    clean = pd.concat(map(pd.read_parquet, sorted((options.data / "ag_news").rglob("train*.parquet"))))
    classes = clean["label"].nunique()
    print_header("Seed", "Flipped", f"Flipped in the top {TOP:,}", "Flagged", "Flipped among them", "Flips found")
    for seed in range(options.seeds):
        random, labels = np.random.default_rng(seed), clean["label"].to_numpy().copy()
        flipped = random.choice(len(labels), round(NOISE * len(labels)), replace=False)
        labels[flipped] = (labels[flipped] + random.integers(1, classes, len(flipped))) % classes
        problems = check(clean.assign(label=labels)).problems
        hits = np.isin(problems["row"][problems["problem"] == MISLABELLED] - 1, flipped)
        top, found = hits[:TOP].sum() / TOP, hits.sum() / len(flipped)
        print_row(seed, f"{len(flipped):,}", f"{top:.1%}", f"{len(hits):,}", f"{hits.mean():.1%}", f"{found:.1%}")


if __name__ == "__main__":
    main()
