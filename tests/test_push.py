"""`newsclf push`, through the real client and a loopback stand-in for the Hub."""

import shutil
import time

import pytest
from hub_stand_in import READ_TOKEN, WRITE_TOKEN
from huggingface_hub import constants
from toy import EXAMPLES, cli

import newsclf
from newsclf.hub import push
from newsclf.saved.folder import DATA_FILES, MODEL_FILES

REPO, SPACE = "owner/news", "owner/demo"


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained("logistic"), tmp_path / "model")


def refusal(*arguments):
    done = cli("push", *arguments)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr


def test_only_the_models_files_go_up_privately_in_one_commit(hub, model, tmp_path):
    (model / "customers.csv").write_text("private")
    done = cli("push", model, REPO)
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{hub.url}/{REPO}\n", "Pushed privately.\n")
    repo = hub.repos["model", REPO]
    assert repo.private
    assert len(repo.history) == 1
    assert repo.files.keys() == {*MODEL_FILES, ".gitattributes"}
    assert not any(str(tmp_path).encode() in content for content in repo.files.values())
    assert newsclf.load(REPO).predict(EXAMPLES.values()) == list(EXAMPLES)


def test_a_bare_name_goes_to_the_users_account(hub, model):
    assert push(model, "news", public=True).model_url == f"{hub.url}/{REPO}"
    assert not hub.repos["model", REPO].private


def test_the_card_names_the_repo_and_keeps_its_authors_edits(hub, model):
    edited = (model / "README.md").read_text() + "\nAsk the news desk.\n"
    (model / "README.md").write_text(edited)
    push(model, REPO)
    card = hub.repos["model", REPO].files["README.md"].decode()
    assert card.count(f'model = "{REPO}"\n') == 2
    assert card.endswith("Ask the news desk.\n")
    assert (model / "README.md").read_text() == edited


def test_a_deleted_card_is_written_again(hub, model):
    (model / "README.md").unlink()
    push(model, REPO)
    assert b"pipeline_tag: text-classification" in hub.repos["model", REPO].files["README.md"]


def test_a_hub_model_can_be_pushed_on_with_its_code(hub, model):
    push(model, REPO)
    push(REPO, "owner/copy")
    first, second = (hub.repos["model", name].files for name in (REPO, "owner/copy"))
    assert second == first | {"README.md": first["README.md"].replace(REPO.encode(), b"owner/copy")}


def test_pushing_the_same_again_commits_nothing(hub, model):
    assert push(model, REPO, space=SPACE) == push(model, REPO, space=SPACE)
    assert [len(repo.history) for repo in hub.repos.values()] == [1, 1]


def test_a_new_model_clears_the_old_ones_files_and_no_others(hub, model, trained):
    first = push(model, REPO)
    hub.repos["model", REPO].files["LICENSE"] = b"MIT"
    assert push(trained("transformer"), REPO).revision != first.revision
    assert hub.repos["model", REPO].files.keys() == {*DATA_FILES, ".gitattributes", "LICENSE"}
    assert newsclf.load(REPO).kind == "transformer"


@pytest.mark.parametrize(("kind", "name"), [("model", REPO), ("space", SPACE)])
def test_a_public_repo_needs_the_flag(hub, model, kind, name):
    hub.add(kind, name, {})
    assert f"'{name}' exists and is public" in refusal(model, REPO, "--space", SPACE)
    assert all(request.startswith("GET") for request in hub.requests)
    assert cli("push", model, REPO, "--space", SPACE, "--public").returncode == 0


def test_a_protected_space_needs_the_flag_and_stays_protected(hub, model):
    hub.add("space", SPACE, {}, private=True, protected=True)
    assert "protected, which leaves its app public" in refusal(model, REPO, "--space", SPACE)
    assert all(request.startswith("GET") for request in hub.requests)
    push(model, REPO, space=SPACE, public=True)
    assert hub.repos["space", SPACE].protected
    assert "app.py" in hub.repos["space", SPACE].files


def test_the_flag_makes_an_earlier_private_push_public(hub, model):
    push(model, REPO, space=SPACE)
    done = cli("push", model, REPO, "--space", SPACE, "--public")
    assert "public now, with its earlier commits" in done.stderr
    assert [repo.private for repo in hub.repos.values()] == [False, False]


@pytest.mark.parametrize(
    ("kind", "name", "file"),
    [("model", REPO, "config.json"), ("model", REPO, "modeling.py"), ("space", SPACE, "app.py")],
)
def test_other_work_is_not_replaced(hub, model, kind, name, file):
    hub.add(kind, name, {file: b"{}"}, private=True)
    assert f"newsclf did not push ({file})" in refusal(model, REPO, "--space", SPACE)
    assert [repo.files for repo in hub.repos.values()] == [{file: b"{}"}]


@pytest.mark.parametrize(
    ("token", "repo", "advice"),
    [
        ("", REPO, "not logged in"),
        ("expired", REPO, "does not accept your token"),
        (READ_TOKEN, REPO, "write access"),
        (WRITE_TOKEN, "others/news", "your own user name"),
        (WRITE_TOKEN, "a/b/c", "owner/name"),
    ],
)
def test_login_and_permission_mistakes(hub, model, monkeypatch, token, repo, advice):
    monkeypatch.setenv("HF_TOKEN", token)
    assert advice in refusal(model, repo)
    assert not hub.repos


def test_offline_mode_is_named(hub, model, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in refusal(model, REPO)


def test_a_damaged_model_is_not_pushed(hub, model):
    (model / "model.safetensors").write_bytes(b"cut")
    assert "damaged" in refusal(model, REPO)
    assert not hub.requests


def test_a_card_that_the_hub_rejects(hub, model):
    (model / "README.md").write_text((model / "README.md").read_text().replace("type: custom", "kind: custom"))
    assert "lacks a required field" in refusal(model, REPO)


def test_a_refused_space_leaves_the_model_pushed(hub, model):
    hub.failures['create.*"space"'] = 402
    message = refusal(model, REPO, "--space", SPACE)
    assert "paid plan" in message
    assert f"The model itself was pushed: {hub.url}/{REPO}" in message
    assert list(hub.repos) == [("model", REPO)]


@pytest.mark.parametrize(
    ("request_", "failure"),
    [
        ("GET /api/models", "drop"),
        ("repos/create", "drop reply"),
        ("PUT /lfs", "drop"),
        ("PUT /lfs", 500),
        ("/commit/", "drop"),
        ("/commit/", "drop reply"),
        ("/commit/", 503),
        ("validate-yaml", 502),
    ],
)
def test_after_a_broken_connection_pushing_again_finishes_the_job(hub, model, monkeypatch, request_, failure):
    monkeypatch.setattr(time, "sleep", lambda _: None)  # the client's pauses between retries
    hub.failures[request_] = failure
    message = refusal(model, REPO)
    assert message.count("\n") == 1
    assert "Run the same command again" in message
    hub.failures.clear()
    assert cli("push", model, REPO).returncode == 0
    repo = hub.repos["model", REPO]
    assert (repo.private, len(repo.history)) == (True, 1)
    assert repo.files["model.safetensors"] == (model / "model.safetensors").read_bytes()
