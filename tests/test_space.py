"""The Space that `newsclf push --space` deploys."""

import socket
import subprocess
import time
import tomllib
from contextlib import contextmanager
from pathlib import Path

import gradio_client
import pytest
from clean_environment import PYTHON, install
from hub_stand_in import READ_TOKEN, WRITE_TOKEN
from huggingface_hub import SpaceCard
from packaging.requirements import Requirement
from toy import EXAMPLES, cli

from newsclf.hub import push

ROOT = Path(__file__).parents[1]
REPO, SPACE = "owner/news", "owner/demo"


def requirements(hub):
    lines = hub.repos["space", SPACE].files["requirements.txt"].decode().splitlines()
    return [line for line in lines if not line.startswith("#")]


@contextmanager
def started(hub, folder, **variables):
    """The uploaded files, run as a Space runs them, with nothing installed but their requirements."""
    for path, content in hub.repos["space", SPACE].files.items():
        (folder / "app" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "app" / path).write_bytes(content)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = install(requirements(hub), folder / "site") | hub.environment(folder / "home") | variables
    environment |= {"GRADIO_SERVER_PORT": str(port), "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    with subprocess.Popen([*PYTHON, "app.py"], cwd=folder / "app", env=environment, stderr=subprocess.PIPE) as app:
        try:
            yield app, port
        finally:
            app.kill()


def connect(app, port):
    for _ in range(900):
        assert app.poll() is None, app.stderr.read().decode()
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return gradio_client.Client(f"http://127.0.0.1:{port}", verbose=False, analytics_enabled=False)
        time.sleep(0.2)
    raise TimeoutError("The Space did not start.")


def test_the_uploaded_space_starts_from_its_own_requirements_and_answers(trained, hub, tmp_path):
    push(trained("logistic"), REPO, space=SPACE)
    with started(hub, tmp_path, HF_TOKEN=READ_TOKEN) as (app, port):
        answer = connect(app, port).predict(EXAMPLES["Sports"], api_name="/classify")
    assert answer["label"] == "Sports"
    assert not (tmp_path / "site/torch").exists()


def test_a_private_models_space_says_what_it_needs(trained, hub, tmp_path):
    done = cli("push", trained("logistic"), REPO, "--space", SPACE)
    assert done.stdout.split() == [f"{hub.url}/{REPO}", f"{hub.url}/spaces/{SPACE}"]
    assert f"secret HF_TOKEN: {hub.url}/spaces/{SPACE}/settings" in done.stderr
    space = hub.repos["space", SPACE]
    assert space.private
    assert not any(WRITE_TOKEN.encode() in content for content in (*hub.bodies, *space.files.values()))
    with started(hub, tmp_path) as (app, _):
        message = app.communicate(timeout=120)[1].decode()
    assert "secret HF_TOKEN" in message
    assert "Traceback" not in message


def test_the_space_holds_the_template_and_the_source_alone(trained, hub):
    assert "HF_TOKEN" not in cli("push", trained("logistic"), REPO, "--space", SPACE, "--public").stderr
    files = hub.repos["space", SPACE].files
    assert {path.split("/")[0] for path in files} == {
        ".gitattributes",
        "README.md",
        "app.py",
        "requirements.txt",
        "newsclf",
    }
    assert not any(path.endswith((".pyc", ".nbi", ".nbc", ".csv")) for path in files)
    assert not any(str(ROOT).encode() + b"/" in content for content in files.values())
    header = SpaceCard(files["README.md"].decode()).data
    assert (header.sdk, header.app_file, header.models, header.title) == ("gradio", "app.py", [REPO], "news")
    assert next(r for r in map(Requirement, requirements(hub)) if r.name == "gradio").specifier.contains(
        header.sdk_version
    )


def test_a_new_model_restarts_the_space_and_clears_old_source(trained, hub):
    push(trained("logistic"), REPO, space=SPACE)
    space = hub.repos["space", SPACE]
    space.files |= {"newsclf/removed.py": b"", "notes.md": b"mine"}
    revision = push(trained("cnn"), REPO, space=SPACE).revision
    assert revision.encode() in space.files["README.md"]
    assert ("newsclf/removed.py" in space.files, "notes.md" in space.files) == (False, True)


@pytest.mark.parametrize(
    ("kind", "wanted"), [("blend", False), ("random_forest", False), ("han", True), ("transformer", True)]
)
def test_torch_is_required_only_by_the_kinds_that_use_it(trained, hub, kind, wanted):
    push(trained(kind), REPO, space=SPACE)
    needed = {Requirement(line).name for line in requirements(hub)}
    assert needed & {"torch", "transformers"} == ({"torch", "transformers"} if wanted else set())


def test_the_spaces_versions_are_pinned_within_the_packages_bounds(trained, hub):
    push(trained("han"), REPO, space=SPACE)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    ours = [*project["dependencies"], *project["optional-dependencies"]["app"]]
    bounds = {wanted.name: wanted.specifier for wanted in map(Requirement, ours)}
    for name, version in (line.split("==") for line in requirements(hub)):
        assert version in bounds[name]
