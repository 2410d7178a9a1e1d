"""Words: the nearest words to a word, and maps of the vectors that the model learnt."""

from functools import lru_cache
from typing import Any

import gradio as gr

from newsclf.app.shared import PRIVATE, ModelPicker, chart, html, show_figure
from newsclf.app.views import render
from newsclf.errors import NewsclfError
from newsclf.inference.embeddings import DISTANCES, WordVectors
from newsclf.reports.maps import NEIGHBOURS, pca_figure, telling_words, tsne_figure

MAPS = {"2D (PCA)": pca_figure, "3D (t-SNE)": tsne_figure}
LONGEST_WORD = 100
_vectors = lru_cache(maxsize=4)(WordVectors.of)


def build(picker: ModelPicker, tab: gr.Tab) -> None:
    with gr.Row():
        with gr.Column(scale=1, min_width=280):
            word = gr.Textbox(label="Word", placeholder="Type a word", max_length=LONGEST_WORD, submit_btn=True)
            distance = gr.Radio([(name.title(), name) for name in DISTANCES], value=DISTANCES[0], label="Distance")
            view = gr.Radio(list(MAPS), value=next(iter(MAPS)), label="Map")
            nearest = html(elem_id="nearest")
        with gr.Column(scale=3, min_width=300):
            picture = chart("Each word in the colour of its label")

    def list_nearest(typed: str | None, measure: str, name: str) -> str:
        classifier = picker.models[name]
        if (vectors := _vectors(classifier)) is None or not vectors.words:
            return render("hint", f"This model ({classifier.kind}) has no word vectors. Networks such as cnn do.")
        asked = _asked(vectors, typed)
        try:
            rows = [(other, f"{apart:.3f}") for other, apart in vectors.nearest(asked, NEIGHBOURS, measure)]
        except NewsclfError as error:
            return render("problem", error)
        return render("neighbours", asked, rows, len(vectors.token_ids(asked)) > 1)

    def draw_map(typed: str | None, kind: str, measure: str, name: str) -> dict[str, Any]:
        if (vectors := _vectors(picker.models[name])) is None or not vectors.words:
            return show_figure(None)
        try:
            return show_figure(_map(vectors, kind, _asked(vectors, typed), measure))
        except NewsclfError:  # an unknown word, which the list reports
            return show_figure(_map(vectors, kind, "", measure))

    changes = [tab.select, picker.choice.input, word.submit, distance.input]
    options = {"trigger_mode": "always_last", **PRIVATE}
    gr.on(changes, list_nearest, [word, distance, picker.choice], nearest, **options)
    gr.on(
        [*changes, view.input], draw_map, [word, view, distance, picker.choice], picture, concurrency_limit=1, **options
    )


def _asked(vectors: WordVectors, typed: str | None) -> str:
    return (typed or "").strip()[:LONGEST_WORD] or vectors.words[telling_words(vectors)[0]]


@lru_cache(maxsize=16)
def _map(vectors: WordVectors, kind: str, word: str, distance: str) -> Any:
    return MAPS[kind](vectors, [word] if word else [], distance=distance)
