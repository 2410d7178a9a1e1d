"""Maps of a model's word vectors. Each word is coloured by the label that the model gives it alone."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import east_asian_width

import numpy as np
import plotly.graph_objects as go

from newsclf.errors import NewsclfError
from newsclf.inference.embeddings import WordVectors
from newsclf.outputs import check_file, writing_file
from newsclf.reports.pages import render_page
from newsclf.reports.plots import COLOURS, INK, LONGEST_NAME, colour, escape_tags, figure, message_figure
from newsclf.saved.folder import holds_model

MAP_WORDS = 400
NEIGHBOURS = 10  # drawn with each word that is asked for
# Vocabularies put common words first. A transformer is too slow to be asked about many.
CANDIDATES, TRANSFORMER_CANDIDATES = 12_000, 2_000
FEWEST_WORDS = 5
# In pixels: the least that the points span on a phone and on a wide page, and the room that a printed word needs.
NARROW, WIDE, PLOT_HEIGHT, LETTER_WIDTH, LINE_HEIGHT = 220, 660, 340, 8.0, 16.0
FILES = ("maps.html", "vectors.tsv", "metadata.tsv")
TOO_FEW = "The model has too few words to draw a map of."


class Points(NamedTuple):
    words: list[str]  # those asked for, their neighbours, then the most telling ones
    directions: np.ndarray
    classes: np.ndarray
    labels: list[str]
    asked: int
    near: int


def pca_figure(
    vectors: WordVectors, words: Sequence[str] = (), *, count: int = MAP_WORDS, distance: str = "cosine"
) -> go.Figure:
    """The `count` most telling words on their first two principal components, with `words` and their neighbours."""
    points = _points(vectors, words, count, distance)
    if len(points.words) < FEWEST_WORDS:
        return message_figure(TOO_FEW)
    left, strengths, _ = np.linalg.svd(points.directions - points.directions.mean(0), full_matrices=False)
    shares = strengths**2 / max((strengths**2).sum(), 1e-12)
    places = (left * strengths)[:, :2]
    axes = {
        f"{axis}axis": {"title": f"Component {at + 1} ({shares[at]:.0%} of the variance)", "showticklabels": False}
        for at, axis in enumerate("xy")
    }
    return figure(_traces(points, places), height=640, **axes)


def tsne_figure(
    vectors: WordVectors, words: Sequence[str] = (), *, count: int = MAP_WORDS, distance: str = "cosine"
) -> go.Figure:
    """The same words in three dimensions, placed by t-SNE so that near words stay near."""
    from sklearn.manifold import TSNE

    points = _points(vectors, words, count, distance)
    if len(points.words) < FEWEST_WORDS:
        return message_figure(TOO_FEW)
    # The default rate, at least 50, scatters a few hundred points in three dimensions.
    tsne = TSNE(3, perplexity=min(20, len(points.words) / 4), learning_rate=10, max_iter=400, angle=0.8, random_state=0)
    places = tsne.fit_transform(points.directions)
    axis = {"title": "", "showticklabels": False, "showspikes": False, "zeroline": False, "nticks": 3, "gridcolor": INK}
    scene = {"xaxis": axis, "yaxis": axis, "zaxis": axis, "camera": {"eye": {"x": 1.25, "y": 0.9, "z": 0.5}}}
    return figure(
        _traces(points, places), height=640, scene=scene | {"dragmode": "turntable"}, legend={"itemsizing": "constant"}
    )


def write_maps(
    vectors: WordVectors, out: Path, neighbours: Mapping[str, Any], distance: str, *, overwrite: bool = False
) -> list[Path]:
    """A page with both maps and each word's `neighbours`, and the Embedding Projector's two files."""
    page, table, metadata = paths = [out / name for name in FILES]
    if holds_model(out):
        raise NewsclfError(f"{out} is a model folder, which holds only the model. Choose another --out.")
    for path in paths:
        check_file(path, overwrite=overwrite, option="--out")
    draws = {"pca": pca_figure, "tsne": tsne_figure}
    maps = {name: draw(vectors, list(neighbours), distance=distance) for name, draw in draws.items()}
    title = f"Word vectors of {Path(vectors.classifier.folder.name).resolve().name}"
    with writing_file(page) as html, writing_file(table) as numbers, writing_file(metadata) as words:
        html.write(
            render_page("embeddings.html", title=title, neighbours=neighbours, distance=distance, **maps).encode()
        )
        np.savetxt(numbers, vectors.vectors, "%.5g", "\t")
        words.writelines(f"{word}\n".encode() for word in vectors.words)  # one column takes no header
    return paths


@lru_cache(maxsize=4)
def telling_words(vectors: WordVectors) -> np.ndarray:
    """Places in `vectors.words`: each class's surest word, then each one's second, and so on."""
    whole = [at for at, word in enumerate(vectors.words) if not word.isascii() or (len(word) > 2 and word.isalpha())]
    most = CANDIDATES if vectors.classifier.folder.config.parts else TRANSFORMER_CANDIDATES
    candidates = np.array((whole or range(len(vectors.words)))[:most], int)
    probabilities = vectors.classifier.predict_proba([vectors.words[at] for at in candidates])
    classes = probabilities.argmax(1)
    by_class = np.lexsort((-probabilities.max(1), classes))
    place_in_class = np.arange(len(classes)) - np.searchsorted(classes[by_class], classes[by_class])
    return candidates[by_class[np.argsort(place_in_class, kind="stable")]]


def _points(vectors: WordVectors, words: Sequence[str], count: int, distance: str) -> Points:
    asked = list(dict.fromkeys([words] if isinstance(words, str) else words))
    found = {word: vectors.vector(word) for word in asked}
    own = {word.lower() for word in asked}
    place = {word: at for at, word in enumerate(vectors.words)}
    near = [other for word in asked for other, _ in vectors.nearest(word, NEIGHBOURS, distance)]
    for at in [*map(place.__getitem__, near), *telling_words(vectors)[:count]]:
        if vectors.words[at] not in own:
            found.setdefault(vectors.words[at], vectors.vectors[at])
    matrix = np.array([*found.values()]).reshape(len(found), vectors.vectors.shape[1])
    matrix = matrix / np.linalg.norm(matrix, axis=1, keepdims=True).clip(min=1e-12)
    matrix = np.pad(matrix, ((0, 0), (0, max(0, 3 - matrix.shape[1]))))
    classes = vectors.classifier.predict_proba(list(found)).argmax(1)
    return Points(list(found), matrix, classes, vectors.classifier.labels, len(asked), len({*near} - own))


def _with_room(points: Points, places: np.ndarray, width: int, printed: np.ndarray) -> np.ndarray:
    """`printed`, and the other words that fit on a map this wide, earlier ones first. The rest show on hover."""
    flat = places[:, :2]
    pixels = flat / np.ptp(flat, axis=0).clip(min=1e-12) * (width, PLOT_HEIGHT)
    lengths = np.array([sum(1 + (east_asian_width(letter) == "W") for letter in word) for word in points.words])
    sizes = np.column_stack([(lengths + 1) * LETTER_WIDTH, np.full(len(places), LINE_HEIGHT)])
    sizes[: points.asked] *= 1.5
    centres = pixels + np.outer(sizes[:, 0] / 2 * np.where(_on_left(places), 1, -1), (1, 0))
    printed = printed.copy()
    for at in np.flatnonzero(~printed):
        printed[at] = (np.abs(centres[printed] - centres[at]) > (sizes[printed] + sizes[at]) / 2).any(1).all()
    return printed


def _on_left(places: np.ndarray) -> np.ndarray:
    return places[:, 0] < (places[:, 0].min() + places[:, 0].max()) / 2


def _traces(points: Points, places: np.ndarray) -> list[dict[str, Any]]:
    solid, rows = places.shape[1] == 3, np.arange(len(places))
    sides = np.where(_on_left(places), "middle right", "middle left")  # towards the middle, so that no word is cut off
    always = _with_room(points, places, NARROW // 2 if solid else NARROW, rows < points.asked)
    if_wide = always if solid else _with_room(points, places, WIDE, always)
    # The pages' styles hide the marked words on a narrow screen.
    forms = np.select([always, if_wide], ["{}", '<span style="--if-wide:1">{}</span>'], "")
    printed = [form.format(escape_tags(word)) for form, word in zip(forms, points.words, strict=True)]

    def trace(rows: np.ndarray, name: str, marker: dict[str, Any]) -> dict[str, Any]:
        return dict(zip("xyz", places[rows].T.tolist(), strict=False)) | {
            "type": "scatter3d" if solid else "scatter",
            "mode": "markers+text",
            "name": escape_tags(name, LONGEST_NAME),
            "text": [printed[at] for at in rows],
            "textposition": sides[rows].tolist(),
            "textfont": {"size": 12},
            "hovertext": [
                f"{escape_tags(points.words[at])} → {escape_tags(points.labels[points.classes[at]])}" for at in rows
            ],
            "hoverinfo": "text",
            "marker": marker | {"size": marker["size"] / (2 if solid else 1)},
        }

    asked, rest = np.split(rows, [points.asked])
    present, sizes = np.unique(points.classes[rest], return_counts=True)
    coloured = np.sort(present[np.argsort(-sizes, kind="stable")[: len(COLOURS)]])
    groups = [
        (rest[points.classes[rest] == label], points.labels[label], colour(at)) for at, label in enumerate(coloured)
    ]
    groups.append((rest[~np.isin(points.classes[rest], coloured)], "Other classes", INK))
    dot = {"size": 7, "opacity": 0.6}
    traces = [trace(group, name, dot | {"color": ink}) for group, name, ink in groups if len(group)]
    if points.asked:
        ring = {"color": INK, "size": 14, "symbol": "circle-open", "line": {"width": 2}}
        traces.append(trace(rest[: points.near], "Nearest words", ring) | {"mode": "markers"})
        diamond = {"color": INK, "size": 13, "symbol": "diamond"}
        traces.append(trace(asked, "Your words", diamond) | {"textfont": {"size": 16, "weight": 700}})
    return traces
