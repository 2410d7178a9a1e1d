"""Recipe files, overrides and their error messages."""

import dataclasses
import re

import pytest
from toy import python
from transformers import TrainingArguments

from newsclf import NewsclfError
from newsclf.recipe.loading import load_settings
from newsclf.recipe.schema import TRAINING_ALIASES, build_recipe
from newsclf.recipe.sections import TrainingSpec


def recipe(source, *overrides, preset=None):
    return build_recipe(load_settings(source, overrides, preset))


def test_overrides_change_a_bundled_recipe():
    changed = recipe("agnews_cnn", "model.widths=[3,4,5]", "training.learning_rate=1e-3", "seed=7", "data.label=no")
    assert changed.model.widths == [3, 4, 5]
    assert (changed.training.learning_rate, changed.seed, changed.data.label) == (0.001, 7, "no")
    assert (changed.data.source, changed.embeddings.source) == ("fancyzhx/ag_news", "glove.6B.300d")


def test_no_is_a_trainer_strategy_and_not_false():
    assert recipe("agnews_cnn", "training.save_strategy=no").training.model_extra == {"save_strategy": "no"}


def test_data_gets_the_default_preset_unless_told_otherwise():
    assert recipe("news.csv").model.kind == "blend"
    assert recipe("news.csv", preset="fast").model.kind == "weighted_svm"
    assert recipe("agnews_cnn", preset="fast").data.source == "fancyzhx/ag_news"


def test_a_new_kind_starts_from_its_own_defaults():
    changed = recipe("agnews_cnn", "model.kind=logistic")
    assert (changed.model.ngrams, changed.tokenizer.kind) == ([1, 2], "word")


def test_a_word_level_step_brings_the_word_tokenizer():
    assert recipe("agnews_cnn", "tokenizer.stem=true").tokenizer.kind == "word"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("training.epoch=3", "Unknown recipe key 'training.epoch'. Did you mean 'training.epochs'?"),
        ("training.warmup_step=3", "Did you mean 'training.warmup_steps'?"),
        ("model.filter=3", "Did you mean 'model.filters'?"),
        ("model.units=3", "'model.units' for model.kind=cnn"),
        ("embedings.source=random", "Did you mean 'embeddings'?"),
        ("epochs=3", "Did you mean 'training.epochs'?"),
        ("data.sorce=x", "Did you mean 'data.source'?"),
        ("model.kind=cnnn", "Did you mean 'cnn'?"),
        ("model=cnn", "model.kind"),
        ("training.epochs=0", "training.epochs is 0"),
        ("training.epochs=many", "training.epochs is 'many'"),
        ("training.epochs", "Expected KEY=VALUE"),
        ("model.widths=[3,", "Cannot read the value"),
    ],
)
def test_a_mistake_names_the_key_and_the_fix(override, message):
    with pytest.raises(NewsclfError) as error:
        recipe("agnews_cnn", override)
    assert message in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_typed_with_paths_beside_it(encoding, tmp_path):
    (tmp_path / "news.csv").touch()
    text = "data:\r\n  source: news.csv\r\n  label: catégorie\r\n  classes: [no, 001]\r\n  names: {1: yes}\r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    data = recipe(tmp_path / "mine.yaml").data
    assert (data.source, data.label) == (str(tmp_path / "news.csv"), "catégorie")
    assert (data.classes, data.names) == (["no", "001"], {"1": "yes"})


@pytest.mark.parametrize(
    ("text", "message"),
    [("data:\n\tsource: x\n", "line 2 is not valid YAML"), ("", "holds no recipe"), ("seed: 1\nseed: 2\n", "repeats")],
)
def test_a_broken_file_is_named(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(NewsclfError, match=message):
        recipe(tmp_path / "mine.yaml")


def test_every_field_of_training_arguments_may_be_passed_on():
    names = {field.name for field in dataclasses.fields(TrainingArguments) if field.init}
    names -= {"output_dir", *TRAINING_ALIASES, *TrainingSpec.model_fields}
    assert build_recipe({"training": dict.fromkeys(names)}).training.model_extra.keys() == names


def test_a_typo_of_one_of_our_keys_is_answered_without_loading_transformers():
    done = python("-X", "importtime", "-m", "newsclf", "train", "sample", "training.epoch=3")
    assert "Did you mean 'training.epochs'?" in done.stderr
    assert not re.search(r"\| +(torch|transformers)$", done.stderr, re.MULTILINE)
