import pytest
from toy import TOPICS, toy_rows

from newsclf.experiments.comparison import compare, planned_recipes
from newsclf.experiments.spaces import read_search
from newsclf.experiments.variants import read_experiment
from newsclf.recipe.loading import bundled_recipes, load_settings
from newsclf.recipe.schema import build_recipe

ROWS = {"study_agnews": 22, "study_imdb": 5, "study_20_newsgroups": 4, "study_bbc": 3, "study_amazon": 14}


def rows_of(study, *overrides):
    return planned_recipes(*read_experiment("compare", study, overrides, None, None))


@pytest.mark.parametrize(("study", "count"), ROWS.items())
def test_each_study_has_its_rows_and_no_two_are_alike(study, count):
    assert len({recipe.to_yaml() for recipe in rows_of(study).values()}) == count


def test_random_vectors_stay_random_when_the_source_is_replaced():
    sources = {name: row.embeddings.source for name, row in rows_of("study_imdb", "embeddings.source=my.txt").items()}
    assert sources.pop("Stacked, random vectors") == "random" and set(sources.values()) == {"my.txt"}
    assert {row.embeddings.source for row in rows_of("study_bbc", "embeddings.source=my.txt").values()} == {"random"}


def test_the_search_covers_filters_and_widths_with_folds():
    base, section = read_experiment("tune", "study_agnews_search", (), None, None)
    spec, space = read_search(base, build_recipe(base), section)
    assert (spec.method, spec.folds) == ("random", 3)
    assert space == {"model.filters": [32, 64, 128], "model.widths": [3, 5, 7]}


@pytest.mark.parametrize("name", [name for name in bundled_recipes() if name.startswith(("imdb", "20_", "bbc", "ama"))])
def test_each_data_set_recipe_is_valid_and_names_a_hub_data_set(name):
    assert build_recipe(load_settings(name)).data.source.count("/") == 1


def test_a_study_runs_on_a_local_fasttext_file(tmp_path):
    numbers = {topic: number for number, topic in enumerate(TOPICS, 1)}
    lines = "".join(f"__label__{numbers[label]} {text}\n" for text, label in toy_rows(120))
    (tmp_path / "reviews.txt").write_text(lines)
    changes = {"data.source": tmp_path / "reviews.txt", "model.trees": 3}
    found = compare("study_amazon", changes, out=tmp_path / "out")
    assert not found.failures and found.standings[0].test_accuracy > 0.9
