"""Naming the classes: for training, from the data and the recipe; for evaluation, to match a saved model."""

from collections import Counter
from collections.abc import Collection, Iterable

from newsclf.console import note
from newsclf.data import limits
from newsclf.data.guessing.names import label_key
from newsclf.data.labels import Labels, commonest_spellings, natural_order
from newsclf.data.schema import Schema
from newsclf.errors import NewsclfError
from newsclf.messages import listing
from newsclf.recipe.sections import DataSpec


def name_classes(labels: Labels, spec: DataSpec, column: str | list[str]) -> tuple[list[str], dict[str, str]]:
    """The class names in order, and the aliases by which the data knows them."""
    counts = labels.counts()
    spellings = set(commonest_spellings(counts).values())
    limits.check_classes(len(spellings), column)
    found = list(
        dict.fromkeys([*(name for name in labels.declared.values() if name in spellings), *natural_order(spellings)])
    )
    # Classes called "1" and "2" that are numbered 0 and 1 go by their names alone.
    numbers = {} if labels.declared.keys() & spellings else labels.declared
    by_key = {label_key(label): label for label in found}
    by_key |= {number: by_key[label_key(name)] for number, name in numbers.items() if label_key(name) in by_key}
    shown = {by_key[key]: name for label, name in spec.names.items() if (key := label_key(label)) in by_key}
    if unused := [label for label in spec.names if label_key(label) not in by_key]:
        # A recipe's names may outlive its data source, but names that half fit would be off by one.
        if shown and len(shown) < len(found):
            raise NewsclfError(f"data.names has {listing(unused)}, but the labels in {column!r} are {listing(found)}.")
        note(f"data.names has {listing(unused)}, which no row has as its label.")
    aliases = shown | {number: shown.get(by_key[number], by_key[number]) for number in numbers if number in by_key}
    names = list(dict.fromkeys(shown.get(label, label) for label in found))
    return names, {label: name for label, name in aliases.items() if label != name}


def match_classes(labels: Iterable[str], schema: Schema) -> dict[str, str]:
    """Each label's class, for the labels that have one."""
    by_key = {label_key(name): name for name in schema.labels}
    by_key |= {label_key(label): name for label, name in schema.aliases.items()}
    return {label: by_key[label_key(label)] for label in labels if label_key(label) in by_key}


def match_held_out(labels: Labels, schema: Schema, name: str) -> dict[str, str]:
    """Each label's class. One that the model lacks keeps a name of its own, unless the data is plainly not a match."""
    counts = labels.counts()
    matched = match_classes(counts, schema)
    # A model trained on bare integers knows a `ClassLabel` by its numbers.
    numbered = {labels.declared[number]: each for number, each in match_classes(labels.declared, schema).items()}
    if not matched and all(label.isdigit() for label in schema.labels):
        matched = {label: numbered[label] for label in counts if label in numbered}
    unseen = Counter({label: count for label, count in counts.items() if label not in matched})
    # Classes 1 to 4 against a model's 0 to 3 would match three times, and be wrong each time.
    off_by_one = "0" in schema.aliases and "0" not in counts and str(len(schema.labels)) in unseen
    if (counts and not matched) or off_by_one:
        numbers = f" (known as {listing(schema.aliases)})" if schema.aliases else ""
        raise NewsclfError(
            f"The labels in {name} are {listing(natural_order(counts))}, but the classes are "
            f"{listing(schema.labels)}{numbers}. Use the same labels, or name another column with --label."
        )
    limits.check_classes(len(unseen), schema.label_column)
    check_one_label_each(labels, schema, name)
    return matched | commonest_spellings(unseen)


def check_one_label_each(labels: Labels, schema: Schema, name: str) -> None:
    """Unless the training data is multi-label."""
    sizes = {len(set(cell)) for cell in labels.cells if cell is not None}
    if labels.multi_label and not schema.multi_label and sizes - {1}:
        raise NewsclfError(f"In {name} a row has a list of labels, but the training data had one label for each row.")


def class_descriptions(spec: DataSpec, schema: Schema) -> dict[str, str]:
    """Each class's description in `data.classes`, or else its name, in plain words."""
    given = spec.classes if isinstance(spec.classes, dict) else {}
    described = {name: given[label] for label, name in match_classes(given, schema).items()}
    return {name: described.get(name) or name.replace("_", " ") for name in schema.labels}


def missing_classes(wanted: Collection[str], schema: Schema) -> list[str]:
    """The classes in `data.classes` that no row has."""
    matched = match_classes(wanted, schema)
    return list({label_key(name): name for name in wanted if name not in matched}.values())
