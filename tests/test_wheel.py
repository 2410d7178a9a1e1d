"""The built wheel works away from the checkout."""

import json
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from toy import python

ROOT = Path(__file__).parents[1]
FROM_THE_WHEEL = """
import json, sys
from newsclf.hub.space import space_files
from newsclf.recipe.loading import load_settings
from newsclf.saved.folder import open_folder
space = space_files(open_folder(sys.argv[1]).config, "owner/news", "main")
print(json.dumps([load_settings("sample", (), None)["data"]["source"], [*space]]))
"""


def test_the_wheel_carries_the_recipes_the_sample_the_card_template_and_the_space(trained, tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    package = tmp_path / "site/newsclf"
    for path in (
        *(ROOT / "recipes").rglob("*.*"),
        *(ROOT / "space").glob("*.*"),
        *(ROOT / "service").glob("*.*"),
        ROOT / "service/Dockerfile",
        ROOT / "model_cards/template.md.jinja",
    ):
        assert (package / "bundled" / path.relative_to(ROOT)).read_bytes() == path.read_bytes()

    done = python("-c", FROM_THE_WHEEL, trained("logistic"), cwd=tmp_path, env={"PYTHONPATH": str(package.parent)})
    assert done.returncode == 0, done.stderr
    sample, space = json.loads(done.stdout)
    assert Path(sample) == package / "bundled/recipes/sample.csv"
    assert {"app.py", "newsclf/app/__init__.py", "newsclf/bundled/__init__.py"} <= set(space)
    assert not any(path.endswith("sample.csv") for path in space)
