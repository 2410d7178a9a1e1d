"""Which columns hold the text and the label: by name where names settle it, else by content."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from newsclf.console import note
from newsclf.data import limits
from newsclf.data.cells import as_text, is_list, is_text, string_scalar
from newsclf.data.guessing.names import (
    FLAGS,
    LABEL_NAMES,
    TEXT_NAMES,
    TITLE_NAMES,
    is_positional,
    label_key,
    last_word,
    name_key,
)
from newsclf.data.schema import ANSWERS_KEY, FILE_KEY, as_names, how_to_set
from newsclf.errors import NewsclfError
from newsclf.messages import listing

SAMPLE_ROWS = 1000
# Words, or a run of a script that is written without spaces; but not a date, a link or a file name.
PROSE = re.compile(r"[^\W\d_]{2}\S*\s+\S*[^\W\d_]{2}|[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{4}")
DATE = re.compile(r"(\w+,? ){0,3}\d.*\d\d:\d\d[\w :+-]{0,15}")
MIN_PROSE_BYTES = 16
PREDICTED = re.compile(r"(previous )*predicted (label|score)( \d+)?")  # the columns that `predict` adds
UNNAMED = re.compile(r"column_\d+|Unnamed: \d+")


@dataclass
class _Profile:
    """What a sample of a column's filled cells looks like."""

    count: int
    values: set[str]
    size: float  # mean bytes
    has_letters: bool
    is_prose: bool

    @property
    def repeats(self) -> bool:
        return len(self.values) <= 0.75 * self.count and self.count > 0

    @property
    def is_flag(self) -> bool:
        """0 and 1, or the like."""
        values = {value.lower() for value in self.values}
        return bool(values) and values <= FLAGS.keys()


def _profile(batch: pa.RecordBatch, name: str) -> _Profile:
    column = batch.column(name)
    step = max(1, len(column) // SAMPLE_ROWS)  # spread out, since files are often sorted by class
    sample = as_text(pa.concat_arrays([column.slice(row, 1) for row in range(0, len(column), step)] or [column]))
    cells = [cell[:300].strip() for cell in sample.to_pylist() if cell.strip()]
    size = sum(len(cell.encode()) for cell in cells) / max(1, len(cells))
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    worded = [cell for cell in cells if not re.fullmatch(r"[\d\s.,:/+-]*", cell)] if is_text(kind) else []
    prose = sum(1 for cell in worded if PROSE.search(cell) and not DATE.fullmatch(cell))
    return _Profile(
        len(cells),
        set(cells),
        size,
        2 * len(worded) > len(cells),
        2 * prose > len(cells) and size >= MIN_PROSE_BYTES,
    )


def match_column(name: str, columns: Sequence[str]) -> str | None:
    """The column of that name, whatever its case and spacing."""
    return name if name in columns else next((other for other in columns if name_key(other) == name_key(name)), None)


def _require(name: str, columns: Sequence[str], role: str) -> str:
    found = match_column(name, columns)
    if found is None:
        raise NewsclfError(
            f"There is no {role} column {name!r}; the columns are {listing(columns, 30)}. "
            f"Name the right one with --{role} (data.{role} in a recipe)."
        )
    return found


def find_text_columns(
    batch: pa.RecordBatch,
    *,
    given: Sequence[str] | None = None,
    remembered: Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
) -> list[str]:
    """The columns `given`, else those `remembered` from training, else the ones that look like text."""
    names = batch.schema.names
    if given:
        return [_require(name, names, "text") for name in given]
    others = [name for name in names if name not in as_names(label)]
    kept = [found for name in remembered or () if (found := match_column(name, others))]
    # A position in one file with no header holds for another only if there is text at it.
    by_position = (_profile(batch, name) for name in kept if is_positional(name))
    if kept and len(kept) == len(remembered or ()) and all(each.is_prose for each in by_position):
        return kept
    found_now = _guess_text_columns(batch, others, kept)
    if remembered and len(names) > 1 and found_now != list(remembered):
        note(f"Taking the text from {listing(found_now)}; the model was trained on {listing(remembered)}.")
    return found_now


def _guess_text_columns(batch: pa.RecordBatch, names: list[str], kept: list[str]) -> list[str]:
    if text := match_column("text", names):
        return [text]
    names = [name for name in _without_spills(batch, names) if name not in _marked(batch, FILE_KEY)]
    if len(names) == 1:
        return names
    profiles = {name: _profile(batch, name) for name in names if name_key(name) not in LABEL_NAMES}
    worded = {name: profile for name, profile in profiles.items() if profile.has_letters or not len(batch)}
    longest = max((profile.size for profile in worded.values()), default=0)
    # A "subject" or "title" with a few short values describes the text, and may give its label away.
    texts = {name: each for name, each in worded.items() if not each.repeats or each.size >= min(longest / 2, 40)}
    named = sorted(
        (name for name in texts if last_word(name) in TEXT_NAMES), key=lambda name: TEXT_NAMES.index(last_word(name))
    )
    prose = [name for name, profile in texts.items() if profile.is_prose and name not in named]
    if named:
        only_titles = all(last_word(name) in TITLE_NAMES for name in named)
        size = max(texts[name].size for name in named)
        return named + [name for name in prose if name in kept or (only_titles and texts[name].size > 1.5 * size)]
    if all(map(is_positional, prose)) or len(prose) == 1 or (len(prose) > 1 and set(prose) <= set(kept)):
        if prose or len(texts) == 1:
            return prose or list(texts)
        if len(varied := [name for name, profile in texts.items() if not profile.repeats]) == 1:
            return varied
    by_size = sorted(prose or texts, key=lambda name: -texts[name].size)
    if len(by_size) > 1 and texts[by_size[0]].size > 2 * texts[by_size[1]].size:
        return by_size[:1]
    raise NewsclfError(
        f"Cannot tell which of the columns {listing(batch.schema.names, 30)} holds the text. "
        "Name it with --text (data.text in a recipe); repeat that to join several."
    )


def _without_spills(batch: pa.RecordBatch, names: list[str]) -> list[str]:
    """Without the unnamed, mostly empty columns on the right, which hold the ends of texts that had commas."""
    has_header = not all(map(is_positional, batch.schema.names))
    spare = {name: _profile(batch, name) for name in batch.schema.names[2:] if UNNAMED.fullmatch(name)}
    sparse = [name for name, each in spare.items() if 2 * each.count < min(len(batch), SAMPLE_ROWS)]
    # With no header, such a column may hold the labels of the few rows that have one.
    return [name for name in names if name not in sparse or (spare[name].repeats and not has_header)]


def _marked(batch: pa.RecordBatch, key: bytes) -> list[str]:
    return [field.name for field in batch.schema if key in (field.metadata or {})]


def class_names(schema: pa.Schema, column: str) -> list[str] | None:
    """The names behind a column's integers, if `datasets` wrote it as a `ClassLabel` or a list of them."""
    try:
        feature = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"][column]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return [str(name) for name in feature["names"]]
    except KeyError, ValueError, TypeError:
        return None


def find_label_column(
    batch: pa.RecordBatch,
    *,
    given: str | Sequence[str] | None = None,
    remembered: str | Sequence[str] | None = None,
    text: Sequence[str] | None = None,
) -> str | list[str]:
    """One column, or several of 0 and 1; never a guess between two. `text` are the text columns, if the user said."""
    names = batch.schema.names
    taken = find_text_columns(batch, given=text) if text else []
    others = [name for name in names if name not in taken]
    known = [found for name in as_names(remembered) if (found := match_column(name, others))]
    answers = _marked(batch, ANSWERS_KEY)
    if given:
        columns = list(dict.fromkeys(_require(name, names, "label") for name in as_names(given)))
    elif answers:
        columns = [_only([name for name in answers if name in known] or answers)]
    elif known and len(known) == len(as_names(remembered)) and not any(map(is_positional, known)):
        columns = known
    else:
        columns = _label_candidates(batch, others, has_text=bool(taken))
        if len(columns) < 2 or not all(
            name_key(name) not in LABEL_NAMES and _profile(batch, name).is_flag for name in columns
        ):
            columns = [_only([name for name in columns if name in known] or columns)]
    return columns if len(columns) > 1 else columns[0]


def _label_candidates(batch: pa.RecordBatch, names: list[str], *, has_text: bool) -> list[str]:
    files = [name for name in _marked(batch, FILE_KEY) if name in names]
    predicted = [name for name in names if name_key(name) == "predicted label"]
    names = [name for name in names if name not in files and not PREDICTED.fullmatch(name_key(name))]
    if predicted and (corrections := _same_classes(batch, names, predicted[0])):
        return corrections
    if plain := [name for name in names if name_key(name) in ("label", "labels")]:
        return plain
    named = [name for name in names if name_key(name) in LABEL_NAMES or last_word(name) == "label"]
    if named := [name for name in names if class_names(batch.schema, name)] or named:
        return files + predicted + named
    profiles = {name: _profile(batch, name) for name in _without_spills(batch, names) if name_key(name) != "text"}
    if not has_text and match_column("text", names) is None and profiles:
        del profiles[max(profiles, key=lambda name: profiles[name].size * profiles[name].has_letters)]
    if predicted:  # corrected in place, unless another column could hold corrections, however few
        return predicted + [name for name, each in profiles.items() if last_word(name) != "id" and not each.is_prose]
    profiles = {name: each for name, each in profiles.items() if each.count and last_word(name) != "id"} or profiles
    labels = {name: each for name, each in profiles.items() if each.repeats or is_list(batch.column(name).type)}
    varied = [name for name, each in labels.items() if len(each.values) > 1 and not (each.is_prose and each.size > 60)]
    flags = [name for name, each in profiles.items() if each.is_flag]
    if len(flags) > 1 and set(varied) <= set(flags):  # a rare label may not show in the sample
        return files + flags
    if files:
        return files + varied
    # With a handful of rows, labels need not repeat.
    short = [name for name, each in profiles.items() if 0 < each.count < 20 and not each.is_prose]
    if candidates := varied or list(labels) or short:
        return candidates
    fix = "Add one, or name it with --label (data.label in a recipe)."
    if batch.num_columns == 1:
        fix = (
            "If each line holds its label, say where, as in text@label or 'label text': "
            f"give {how_to_set('data.pattern=text@label', '--pattern text@label')}."
        )
    raise NewsclfError(
        f"Found no label column among {listing(batch.schema.names, 30)}. {fix} "
        "If the texts have no labels, give `newsclf train` or `newsclf label` a --class NAME for each class."
    )


def _same_classes(batch: pa.RecordBatch, names: list[str], other: str) -> list[str]:
    """The columns at least half of whose distinct values are in the other column too."""
    values = {name: set(map(label_key, _profile(batch, name).values)) for name in [*names, other]}
    return [name for name in names if 2 * len(values[name] & values[other]) >= len(values[name]) > 0]


def _only(candidates: list[str]) -> str:
    if len(candidates) > 1:
        raise NewsclfError(
            f"Several columns could be the label: {listing(candidates, 30)}. "
            "Choose one with --label (data.label in a recipe), or repeat that for columns of 0 and 1."
        )
    return candidates[0]


def join_text(batch: pa.RecordBatch, columns: Sequence[str]) -> pa.Array:
    """One string for each row, never null: its cells with a space between them."""
    parts = [_text_cells(batch.column(name), name) for name in columns]
    texts = parts[0]
    for part in parts[1:]:
        texts = pc.ascii_trim(pc.binary_join_element_wise(texts, part, string_scalar(" ")), " ")
    longest = pc.max(pc.binary_length(texts)).as_py() or 0
    if longest > limits.MAX_TEXT_BYTES:
        raise NewsclfError(
            f"A text in {listing(columns)} is {longest / limits.MB:,.1f} MB long; "
            f"the limit is {limits.MAX_TEXT_BYTES // limits.MB} MB. Split or shorten it."
        )
    return texts


def _text_cells(column: pa.Array, name: str) -> pa.Array:
    if is_list(column.type) and is_text(column.type.value_type):  # sentences or paragraphs
        column = pc.binary_join(column.cast(pa.list_(pa.string())), string_scalar(" "))
    elif pa.types.is_nested(column.type):
        raise NewsclfError(f"The column {name!r} holds {column.type}, not text. Name another with --text.")
    return as_text(column)
