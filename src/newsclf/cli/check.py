import itertools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from newsclf.cli import options
from newsclf.cli.results import MOST_CLASSES, print_table
from newsclf.console import note
from newsclf.errors import NewsclfError

if TYPE_CHECKING:
    from newsclf.experiments.checking import Findings

SHOWN_ROWS, SHOWN_CHARACTERS = 10, 70


def check(
    data: options.Data,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file for the rows to look at. [default: a CSV in runs/]")
    ] = None,
    text: options.Text = None,
    label: options.Label = None,
    test: Annotated[str | None, typer.Option(metavar="DATA", help="Test data, to look for overlap with.")] = None,
) -> None:
    """Describe labelled data, and list the rows that look wrong."""
    if output and output.exists():  # even an earlier list may hold someone's corrections by now
        raise NewsclfError(f"{output} exists already. Delete it, or choose another --output.")
    import pyarrow as pa

    from newsclf.data.cells import string_batch
    from newsclf.data.formats.writing import choose_writer, write_batches
    from newsclf.experiments import checking
    from newsclf.messages import counted

    output = output or _new_file(data)
    choose_writer(output)
    findings = checking.check(data, text=text, label=label, test=test)
    batches = pa.Table.from_pandas(findings.problems, preserve_index=False).to_batches()
    write_batches(output, batches or [string_batch(dict.fromkeys(checking.COLUMNS, ()))])
    _print_contents(findings)
    _print_problems(findings)
    note(f"\nListed {counted(len(findings.problems), 'problem')} in {output}. Rows count from 1, after any header.")


def _new_file(data: str) -> Path:
    name = re.sub(r"[^\w]+", "_", Path(data).resolve().name.split(".")[0]).strip("_") or "data"
    paths = (Path("runs", f"{name}{f'-{number}' * (number > 1)}.check.csv") for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _print_contents(findings: "Findings") -> None:
    classes = list(findings.classes.items())
    hidden = len(classes) - MOST_CLASSES
    lines = [
        [name, *(f"{count:,}" for count in counts.values()), f"{counts['train'] / findings.rows['train']:.1%}"]
        for name, counts in classes
    ]
    if hidden > 1:  # the smallest classes matter as much as the largest
        lines[MOST_CLASSES // 2 : -MOST_CLASSES // 2] = [[f"... {hidden:,} more"]]
    total = ["All rows", *(f"{count:,}" for count in findings.rows.values())]
    print_table(["Class", *map(str.title, findings.rows), "Share of train"], [*lines, total])
    print_table(
        ["Length", "Least", "Median", "95% within", "Most"],
        ([unit.title(), *(f"{size:,}" for size in sizes)] for unit, sizes in findings.lengths.items()),
    )


def _print_problems(findings: "Findings") -> None:
    from newsclf.experiments.checking import BLANK, CONFLICTING, MISLABELLED, OVERLAPPING
    from newsclf.messages import listing

    problems, several = findings.problems, len(findings.rows) > 1
    found = problems["problem"].value_counts()
    counts = {
        "Blank text": found.get(BLANK, 0),
        "Repeat of an earlier text": findings.duplicates,
        "Same text, conflicting labels": found.get(CONFLICTING, 0),
        **({"Held out, but also in train": found.get(OVERLAPPING, 0)} if several else {}),
        "Likely mislabelled": found.get(MISLABELLED, 0),
    }
    print_table(["Problem", "Rows"], ([name, f"{count:,}"] for name, count in counts.items()))
    if findings.unjudged:
        print(f"\nToo small or too mixed to judge their labels: {listing(findings.unjudged, 5)}.")
    if MISLABELLED in found:
        print_table(
            ["Row", "Label", "Suggested", "Text", "Score"],
            (
                [
                    f"{row.split} {row.row}" if several else str(row.row),
                    *map(_one_line, (row.label, row.suggested_label, row.text)),
                    f"{row.score:.2f}",
                ]
                for row in problems[problems["problem"] == MISLABELLED].head(SHOWN_ROWS).itertuples()
            ),
            left=4,
        )


def _one_line(cell: str | list[str]) -> str:
    text = cell if isinstance(cell, str) else ", ".join(cell) or "(none)"
    text = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[: SHOWN_CHARACTERS - 3]}..."
