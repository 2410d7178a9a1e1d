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

import typer
from serving import serving
from toy import cli

from newsclf.cli.main import app
from newsclf.recipe.loading import load_settings

ROOT = Path(__file__).parents[1]
DEFAULT_ADDRESS = "http://127.0.0.1:7860"


class Page:
    def __init__(self, servers):
        self.servers, self.address = servers, DEFAULT_ADDRESS

    def python(self, code):
        exec(code.replace(DEFAULT_ADDRESS, self.address), vars(sys.modules["__main__"]))  # as in a script

    def yaml(self, recipe):
        Path("my_recipe.yaml").write_text(recipe)
        for command in re.findall(r"^(compare|tune):", recipe, re.MULTILINE):
            self.newsclf([command, "my_recipe.yaml"])

    def bash(self, script):
        for line in script.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if "$" in script or "/shared/" in line or "--ray" in words or words[0] in ("torchrun", "accelerate"):
                check_without_running(words)
                continue
            match words:
                case ["newsclf", *arguments, "<", file] | ["cat", file, "|", "newsclf", *arguments]:
                    self.newsclf(arguments, Path(file).read_bytes())
                case ["newsclf", "demo", *models]:
                    folder = Path(tempfile.mkdtemp(dir=Path.cwd()))
                    command = "-m", "newsclf", "demo", *map(os.path.abspath, models)
                    self.address = self.servers.enter_context(serving(folder, *command, offline=False)).url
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
        case [assignment] if "=" in assignment:
            pass
        case _:
            name, *arguments = words[words.index("newsclf") + 1 :]
            given = typer.main.get_command(app).commands[name].make_context(name, arguments).params
            if name in ("train", "compare"):
                load_settings(given["source"], given["overrides"] or (), given.get("preset"))


def run_pages():
    for path in map(Path, sys.argv[1:]):
        with chdir(shutil.copytree(".", f"../{path.stem}")), ExitStack() as servers:
            page = Page(servers)
            for language, code in re.findall(r"^```(\w*)\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL):
                print(f"{path.name}:\n{code}", flush=True)
                getattr(page, language)(code)
