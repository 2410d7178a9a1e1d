"""`newsclf.check`: what is in labelled data, and which rows deserve a second look."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsclf.console import silenced
from newsclf.data.cells import as_text, is_blank, string_batch
from newsclf.data.formats.streams import STANDARD_INPUT
from newsclf.data.formats.writing import choose_writer, write_batches
from newsclf.data.guessing.names import last_word, name_key
from newsclf.data.reading import open_source
from newsclf.data.schema import Hints
from newsclf.experiments.findings import BLANK, COLUMNS, CONFLICTING, MISLABELLED, OVERLAPPING, Findings
from newsclf.outputs import check_file
from newsclf.recipe.loading import load_settings
from newsclf.recipe.schema import build_recipe

if TYPE_CHECKING:
    import pandas as pd

    from newsclf.data.corpus import Corpus


def check(
    data: Any,
    *,
    output: str | os.PathLike | None = None,
    text: str | Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    header: bool | None = None,
    pattern: str | None = None,
    test: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> Findings:
    """Look over a data file or folder, a Hub dataset id, a DataFrame or a Dataset.

    The rows to look at are written to `output`, if it is given. `test` is data to look for overlap with.
    `header` and `pattern` are as a recipe's `data.header` and `data.pattern`.
    """
    if path := Path(output).expanduser() if output else None:
        choose_writer(path)
        check_file(path, overwrite=overwrite)  # even an earlier list may hold someone's corrections by now
    from newsclf.data.corpus import load_corpus

    named = isinstance(data, str | os.PathLike)
    source = {"source": os.fspath(data) if named else None, "test": test and os.fspath(test)}
    layout = {"text": text or None, "label": label, "header": header, "pattern": pattern}
    recipe = build_recipe(load_settings(None, preset="fast") | {"data": source | layout})
    corpus = load_corpus(recipe.data, recipe.seed, None if named else data, remarks=False)
    import pandas as pd

    from newsclf.experiments.mislabelling import doubts, unseen_probabilities

    rows, multi_label = _all_rows(corpus), corpus.schema.multi_label
    merged = corpus.with_validation_in_train()
    names, truth = np.array(corpus.schema.labels, object), merged.splits["train"].indicators()
    learnt, probabilities = rows[rows["learnt"]], unseen_probabilities(recipe, merged)
    found = doubts(probabilities, truth, multi_label)
    suspects = np.flatnonzero(found.likely & ~learnt["blank"])
    suggestions = [names[row].tolist() if multi_label else names[row][0] for row in found.suggested[suspects]]
    mislabelled = learnt.iloc[suspects].assign(suggested_label=suggestions, score=found.scores[suspects].astype(float))

    written = rows[~rows["blank"]].sort_values(["split", "row"])
    answers = written["label"].map(frozenset) if multi_label else written["label"]
    in_train = written["split"] == "train"
    listed = {
        MISLABELLED: mislabelled.sort_values("score", ascending=False, kind="stable").round({"score": 4}),
        CONFLICTING: written[answers.groupby(written["group"]).transform("nunique") > 1].sort_values(
            "group", kind="stable"
        ),
        OVERLAPPING: written[~in_train & written["group"].isin(written["group"][in_train])],
        BLANK: rows[rows["blank"]].sort_values(["split", "row"]),
    }
    problems = pd.concat([part.assign(problem=problem) for problem, part in listed.items()], ignore_index=True)
    counts = rows[["label", "split"]].explode("label").value_counts().unstack(fill_value=0)
    sizes = {split: int((rows["split"] == split).sum()) for split in rows["split"].unique()}
    problems = problems.assign(id=_ids(problems, data, test, corpus.schema.hints(header=header)))[COLUMNS]
    if path:
        batches = pa.Table.from_pandas(problems, preserve_index=False).to_batches()
        write_batches(path, batches or [string_batch(dict.fromkeys(COLUMNS, ()))])
    return Findings(
        rows=sizes,
        classes=counts.sort_values("train", ascending=False, kind="stable")[list(sizes)].to_dict("index"),
        lengths=_lengths(pa.array(rows["text"])),
        duplicates=int(written.duplicated(["split", "group"]).sum()),
        unjudged=[*names[~found.judged], *corpus.splits["validation"].labels[len(names) :]],
        problems=problems,
        path=path,
    )


def _all_rows(corpus: "Corpus") -> "pd.DataFrame":
    """Train, validation and test in that order, each row under the split and number that it has in the user's data."""
    import pandas as pd

    made = "validation" not in corpus.copied  # and so its positions count the rows of train
    parts = [
        {
            "split": "train" if made and name == "validation" else name,
            "row": split.positions + 1,
            "label": split.row_labels(),
            "text": split.texts.to_pandas(),
            "group": split.groups,
            "blank": is_blank(split.texts).to_numpy(zero_copy_only=False),
            "learnt": (name != "test") & (split.multi_label or split.targets < len(corpus.schema.labels)),
        }
        for name, split in corpus.splits.items()
    ]
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def _lengths(texts: pa.Array) -> dict[str, list[int]]:
    sizes = {"characters": pc.utf8_length(texts), "words": pc.count_substring_regex(texts, r"\S+")}
    return {unit: np.percentile(each, [0, 50, 95, 100], method="nearest").tolist() for unit, each in sizes.items()}


def _ids(problems: "pd.DataFrame", data: Any, test: str | os.PathLike | None, hints: Hints) -> np.ndarray:
    """Each listed row's cell in a column such as `id`, `ticket_id` or `file`, from a second reading of the data."""
    ids = np.full(len(problems), "", object)
    for split, rows in problems.groupby("split")["row"]:
        apart = split == "test" and test is not None
        source = test if apart else data
        if isinstance(source, str) and source == STANDARD_INPUT:
            continue
        with silenced():  # the first reading gave the notes
            opened, cells = open_source(source, hints=hints), []
            for batch in opened.held_out() if apart else opened.splits[split]:
                names = [name for name in batch.schema.names if last_word(name) == "id" or name_key(name) == "file"]
                if not (names := [name for name in names if name not in hints.columns]):
                    break
                cells.append(as_text(batch[min(names, key=lambda name: name_key(name) not in ("id", "file"))]))
        if cells:
            ids[rows.index] = pa.chunked_array(cells).take(rows.to_numpy() - 1).to_pylist()
    return ids
