"""The docs are true: their examples run, their links lead somewhere, and they name every recipe key."""

import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hub_stand_in import WRITE_TOKEN, HubStandIn
from test_hub_recipes import parquet
from toy import python, toy_rows, write_csv

from newsclf.recipe import sections
from newsclf.recipe.kinds import KINDS
from newsclf.vectors.pretrained import REVISIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def readers_folder(trained, tmp_path):
    """The files that the examples take for granted."""
    folder = shutil.copytree(ROOT / "recipes", tmp_path / "start/recipes").parent
    for name in ("cnn", "sample"):
        shutil.copytree(trained("cnn"), folder / "runs" / name)
    write_csv(folder / "news.csv", toy_rows())
    days = pd.date_range("2024-01-01", periods=240)
    pd.DataFrame(toy_rows(), columns=["text", "label"]).assign(date=days).to_csv(folder / "archive.csv", index=False)
    pd.DataFrame(toy_rows(240, 2), columns=["text", "label"]).assign(date=days).to_csv(folder / "feed.csv", index=False)
    write_csv(folder / "corrections.csv", toy_rows(6, seed=2))
    write_csv(folder / "held_out.csv", toy_rows(30, seed=1))
    table = pd.DataFrame(toy_rows(), columns=["Message", "Team"]).assign(Subject="Hello")
    table.to_excel(folder / "tickets.xlsx", index=False)
    table[["Message"]].to_excel(folder / "inbox.xlsx", index=False)
    for name in ("headlines.txt", "article.txt"):
        (folder / name).write_text("\n".join(table["Message"][:3]))
    return folder


def test_every_example_runs(readers_folder, tiny_encoder, tmp_path):
    with HubStandIn() as hub:
        hub.namespaces.add("my-org")
        for name in REVISIONS:
            hub.add("model", name, {path.name: path.read_bytes() for path in tiny_encoder.iterdir()})
        hub.add("dataset", "fancyzhx/ag_news", {"data/train-00000-of-00001.parquet": parquet(toy_rows())})
        env = hub.environment(tmp_path / "home") | {
            "HF_TOKEN": WRITE_TOKEN,
            "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(ROOT / "tests")]),
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        code = "import doc_examples; doc_examples.run_pages()"
        done = python("-c", code, *PAGES, cwd=readers_folder, env=env, timeout=600)
    assert done.returncode == 0, done.stdout[-600:] + done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_recipes_page_names_every_key():
    specs = [sections.DataSpec, sections.TokenizerSpec, sections.EmbeddingsSpec, sections.TrainingSpec, *KINDS.values()]
    page = (ROOT / "docs/recipes.md").read_text()
    assert not [key for spec in specs for key in spec.model_fields if f"`{key}`" not in page]
