"""Runs the examples of the pages that it is given, each page in a copy of the current folder.

It is one process, so that the libraries are imported once, and with the environment that names the stand-in Hub.
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest.mock import patch

import httpx
import typer
from serving import serving
from toy import cli

from newsclf.app.models import sample_model
from newsclf.cli.main import app
from newsclf.recipe.loading import load_settings
from newsclf.training.neural import networks

ROOT = Path(__file__).parents[1]
DEFAULT_ADDRESSES = {"demo": "http://127.0.0.1:7860", "serve": "http://127.0.0.1:8000"}


class Page:
    def __init__(self, servers):
        self.servers, self.addresses = servers, {}

    def readdressed(self, code):
        """With the address of the server that the page started, in place of the default one."""
        for command, default in DEFAULT_ADDRESSES.items():
            if default in code:
                code = code.replace(default, self.addresses[command])
        return code

    def python(self, code):
        exec(self.readdressed(code), vars(sys.modules["__main__"]))  # as in a script

    def yaml(self, recipe):
        Path("my_recipe.yaml").write_text(recipe)
        for command in re.findall(r"^(compare|tune):", recipe, re.MULTILINE):
            self.newsclf([command, "my_recipe.yaml"])

    def promql(self, query):
        httpx.post(f"{self.addresses['serve']}/classify", json={"texts": ["A late goal"]})  # starts a label's count
        known = httpx.get(f"{self.addresses['serve']}/metrics").text
        assert all(f"\n{name}" in known for name in re.findall(r"newsclf_\w+", query))

    def bash(self, script):
        for line in script.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            needs_data = "$" in script or "/shared/" in line or " study_" in line
            if needs_data or "--ray" in words or words[0] in ("torchrun", "accelerate"):
                check_without_running(words)
                continue
            match words:
                case ["newsclf", *arguments, "<", file] | ["cat", file, "|", "newsclf", *arguments]:
                    self.newsclf(arguments, Path(file).read_bytes())
                case ["newsclf", "demo" | "serve" as name, *models]:
                    folder = Path(tempfile.mkdtemp(dir=Path.cwd()))
                    words = [os.path.abspath(word) if word.startswith("runs/") else word for word in models]  # noqa: PTH100
                    command = "-m", "newsclf", name, *words, *["--port=0"] * (name == "serve")
                    self.addresses[name] = self.servers.enter_context(serving(folder, *command, offline=False)).url
                case ["curl", url, "-d", body] if url.startswith(DEFAULT_ADDRESSES["serve"]):
                    httpx.post(self.readdressed(url), content=body).raise_for_status()
                case ["newsclf", "label", data, *options]:
                    folder, command = Path(tempfile.mkdtemp(dir=Path.cwd())), ("-m", "newsclf", "label")
                    self.servers.enter_context(serving(folder, *command, Path(data).resolve(), *options, offline=False))
                case ["newsclf", *arguments]:
                    self.newsclf(arguments)
                case _:
                    check_without_running(words)

    def newsclf(self, arguments, given=b""):
        with patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(given))):
            done = cli(*arguments)
        assert done.returncode == 0 and "Warning" not in done.stderr, (arguments, done.stderr)


def check_without_running(words):
    """For installs, and for what needs a cluster or the benchmarks' data. Other tests run those features."""
    match words:
        case ["make", target]:
            subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True, capture_output=True)
        case ["pip", "install", *_, "-r", file] | [*_, "python", file, "$DATA"]:
            assert (ROOT / file).is_file(), file
        case ["pip", "install", wanted]:
            extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
            assert re.fullmatch(r"\.\[(\w+)\]", wanted)[1] in extras
        case ["hf", "auth", "login"]:
            assert Path(sys.executable).with_name("hf").is_file()
        case [assignment] | ["export", assignment, *_] if "=" in assignment:
            pass
        case _:
            name, *arguments = words[words.index("newsclf") + 1 :]
            given = typer.main.get_command(app).commands[name].make_context(name, arguments).params
            if name in ("train", "compare"):
                load_settings(given["source"], given["overrides"] or (), given.get("preset"))


def train_briefly():
    """Two epochs, where a few hundred rows would get thirty. The examples need a model, and not a good one."""
    usual = networks._schedule
    networks._schedule = lambda *arguments: (2, *usual(*arguments)[1:])
    for preset in (None, "fast"):  # or the app's servers would train these, at full length
        sample_model(preset)


def run_pages():
    train_briefly()
    for path in map(Path, sys.argv[1:]):
        with chdir(shutil.copytree(".", f"../{path.stem}")), ExitStack() as servers:
            page = Page(servers)
            for language, code in re.findall(r"^```(\w*)\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL):
                print(f"{path.name}:\n{code}", flush=True)
                getattr(page, language)(code)
