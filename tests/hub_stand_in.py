"""A loopback stand-in for the Hub, which the real `huggingface_hub` and `datasets` clients work against.

    with HubStandIn() as hub:
        hub.add("dataset", "owner/news", {"data/train.parquet": content})
        subprocess.run(command, env=os.environ | hub.environment(tmp_path))

Both libraries read HF_ENDPOINT when they are imported, so the client has to be a new process.
Alternatively `hub.serving_this_process(...)` redirects `huggingface_hub` alone, which is much quicker.

Large files go up through the LFS protocol. Xet, which the Hub prefers, is imitated only as far as failing.
"""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

from newsclf.vectors.pretrained import REVISIONS

REPO = r"(?P<repo_id>[^/]+/[^/]+)"
API = rf"/api/(?P<kind>dataset|model|space)s/{REPO}"
SITE = rf"(/(?P<kind>dataset|space)s)?/{REPO}"
USER, WRITE_TOKEN, READ_TOKEN = "owner", "stand-in-write-token", "stand-in-read-token"
COLOURS = ("red", "yellow", "green", "blue", "indigo", "purple", "pink", "gray")


@dataclass
class Repo:
    id: str
    files: dict[str, bytes]
    private: bool = False
    history: list[dict[str, bytes]] = field(default_factory=list)  # the files before each pushed commit
    protected: bool = False  # a private Space whose app is public
    gated: bool = False  # anyone may list the files, and nobody read them
    pinned: str | None = None

    def at(self, revision: str) -> "Repo | None":
        if revision == REVISIONS.get(self.id):  # the commit that newsclf pins stands for the first
            return replace(self, files=[*self.history, self.files][0], pinned=revision)
        earlier = (Repo(self.id, files, self.private) for files in self.history)
        return self if revision in ("main", self.commit) else next((r for r in earlier if r.commit == revision), None)

    @property
    def commit(self) -> str:
        listing = sorted((path, digest(content)) for path, content in self.files.items())
        return self.pinned or digest(repr(listing).encode())

    def entries(self) -> dict[str, dict]:
        """Every file and folder, as the tree routes describe them."""
        folders = {str(parent) for path in self.files for parent in PurePosixPath(path).parents} - {"."}
        entries = {path: {"type": "directory", "path": path, "oid": digest(path.encode())} for path in folders}
        for path, content in self.files.items():
            entries[path] = {"type": "file", "path": path, "oid": digest(content), "size": len(content)}
        return dict(sorted(entries.items()))


def digest(content: bytes) -> str:
    return hashlib.sha1(content).hexdigest()


def stored_as_lfs(path: str) -> bool:
    return path.endswith(".safetensors")


def object_id(path: str, content: bytes) -> str:
    """The hash by which the client tells that a file has not changed."""
    return hashlib.sha256(content).hexdigest() if stored_as_lfs(path) else digest(b"blob %d\0" % len(content) + content)


def metadata_errors(card: str, kind: str) -> list[str]:
    """Breaches of the Hub's rules for a card's header."""
    header = yaml.safe_load(card.split("---\n")[1]) if card.startswith("---\n") else {}
    rules = {}
    if kind == "space":
        rules = {
            "sdk is unknown": header.get("sdk") in ("gradio", "docker", "static"),
            "a colour is unknown": header.get("colorFrom") in COLOURS and header.get("colorTo") in COLOURS,
            "a version is not a string": all(isinstance(header.get(k), str) for k in ("sdk_version", "python_version")),
            "short_description is too long": len(header.get("short_description", "")) <= 60,
        }
    for result in (result for model in header.get("model-index", []) for result in model["results"]):
        rules["a result lacks a required field"] = (
            "type" in result["task"]
            and {"type", "name"} <= result["dataset"].keys()
            and all({"type", "value"} <= metric.keys() for metric in result["metrics"])
        )
    return [problem for problem, kept in rules.items() if not kept]


class HubStandIn(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos: dict[tuple[str, str], Repo] = {}
        self.requests: list[str] = []  # such as "GET /api/datasets/owner/news"
        self.namespaces = {USER}  # where the write token may write
        self.bodies: list[bytes] = []
        self.large_files: dict[str, bytes] = {}
        # Maps a pattern, searched for in "METHOD path body", to a status, to "drop" (hang up before acting)
        # or to "drop reply" (act, then hang up).
        self.failures: dict[str, int | str] = {}

    def __enter__(self) -> "HubStandIn":
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def add(self, kind: str, repo_id: str, files: dict[str, bytes], private: bool = False, **settings: bool) -> None:
        """`kind` is "dataset", "model" or "space"."""
        self.repos[kind, repo_id] = Repo(repo_id, dict(files), private, **settings)

    def serving_this_process(self, monkeypatch, home: Path, token: str = WRITE_TOKEN) -> None:
        """Point the `huggingface_hub` of this process here, logged in with `token`, until the test ends."""
        from huggingface_hub import constants, hf_api

        settings = {
            "ENDPOINT": self.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": self.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(hf_api.api, "endpoint", self.url)
        monkeypatch.setenv("HF_TOKEN", token)

    def environment(self, home: Path) -> dict[str, str]:
        """Variables that point a client here and nowhere else, with its caches under `home`."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_DATASETS_CACHE": str(home / "datasets"),
            "HF_MODULES_CACHE": str(home / "modules"),
            "HF_TOKEN_PATH": str(home / "token"),
            "HF_TOKEN": "",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_XET": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            # `datasets` also asks a host beside the endpoint for metadata. As its proxy, we answer that with a 404.
            **dict.fromkeys(("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"), self.url),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), self.url),
        }


class Handler(BaseHTTPRequestHandler):
    server: HubStandIn

    def dispatch(self) -> None:
        url = urlsplit(self.path)
        self.server.requests.append(f"{self.command} {url.path}")
        self.query = parse_qs(url.query)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.bodies.append(self.body)
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        request = f"{self.command} {url.path} {self.body[:300].decode('latin-1')}"
        self.failure = next((how for pattern, how in self.server.failures.items() if re.search(pattern, request)), None)
        if self.failure == "drop":
            return None
        if isinstance(self.failure, int):
            return self.refuse(self.failure, "Refused by the stand-in")
        if self.token not in ("", WRITE_TOKEN, READ_TOKEN):
            return self.refuse(401, "Invalid credentials in Authorization header")
        for pattern, route in ROUTES:
            if found := re.fullmatch(pattern, url.path):
                parts = {name: unquote(value) for name, value in found.groupdict().items() if value}
                return self.in_repo(route, **parts) if "repo_id" in parts else route(self, **parts)
        return self.reply(404, b"{}")

    do_GET = do_HEAD = do_POST = do_PUT = dispatch

    def in_repo(self, route, repo_id: str, kind: str = "model", revision: str = "main", **parts: str) -> None:
        repo = self.server.repos.get((kind, repo_id))
        if repo is None or (repo.private and not self.token):
            return self.missing("RepoNotFound")
        if route in WRITING and not self.may_write(repo_id):
            return self.refuse(403, "You don't have the rights to write to this repo")
        repo = repo.at(revision)
        return route(self, repo, **parts) if repo else self.missing("RevisionNotFound")

    def may_write(self, repo_id: str) -> bool:
        return self.token == WRITE_TOKEN and repo_id.split("/")[0] in self.server.namespaces

    def whoami(self) -> None:
        self.reply_json({"type": "user", "name": USER, "orgs": []})

    def create(self) -> None:
        asked = json.loads(self.body)
        kind, repo_id = asked.get("type", "model"), f"{asked['organization'] or USER}/{asked['name']}"
        if not self.may_write(repo_id):
            return self.refuse(403, f"You don't have the rights to create a {kind} under this namespace")
        if (kind, repo_id) in self.server.repos:
            return self.refuse(409, "You already created this repo")
        first_files = {".gitattributes": b"", **({"README.md": b"A new Space"} if kind == "space" else {})}
        self.server.add(kind, repo_id, first_files, private=asked.get("visibility") == "private")
        return self.reply_json({"url": f"{self.server.url}/{'' if kind == 'model' else kind + 's/'}{repo_id}"})

    def validate(self) -> None:
        asked = json.loads(self.body)
        errors = [{"message": problem} for problem in metadata_errors(asked["content"], asked["repoType"])]
        self.reply(400 if errors else 200, json.dumps({"errors": errors, "warnings": []}).encode())

    def settings(self, repo: Repo) -> None:
        repo.private, repo.protected = json.loads(self.body)["visibility"] == "private", False
        self.reply_json({})

    def preupload(self, repo: Repo) -> None:
        files = [
            {
                "path": path,
                "uploadMode": "lfs" if stored_as_lfs(path) else "regular",
                "shouldIgnore": False,
                "oid": object_id(path, repo.files[path]) if path in repo.files else None,
            }
            for path in (file["path"] for file in json.loads(self.body)["files"])
        ]
        self.reply_json({"files": files})

    def lfs_batch(self, repo: Repo) -> None:
        objects = json.loads(self.body)["objects"]
        for entry in objects:
            if entry["oid"] not in self.server.large_files:
                entry["actions"] = {"upload": {"href": f"{self.server.url}/lfs/{entry['oid']}"}}
        self.reply_json({"transfer": "basic", "objects": objects})

    def lfs_upload(self, oid: str) -> None:
        self.server.large_files[hashlib.sha256(self.body).hexdigest()] = self.body
        self.reply(200 if oid in self.server.large_files else 400, b"")

    def commit(self, repo: Repo) -> None:
        files = dict(repo.files)
        for line in map(json.loads, self.body.splitlines()):
            action, value = line["key"], line["value"]
            if action == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif action == "lfsFile":
                files[value["path"]] = self.server.large_files[value["oid"]]
            elif action == "deletedFile" and files.pop(value["path"], None) is None:
                return self.missing("EntryNotFound")
        repo.history.append(repo.files)
        repo.files = files
        url = f"{self.server.url}/{repo.id}/commit/{repo.commit}"
        return self.reply_json({"commitUrl": url, "commitOid": repo.commit})

    def info(self, repo: Repo) -> None:
        siblings = [{"rfilename": path, "size": len(content)} for path, content in repo.files.items()]
        info = {"id": repo.id, "sha": repo.commit, "private": repo.private, "tags": [], "siblings": siblings}
        if wanted := self.query.get("expand"):  # the answer then holds these fields alone
            info["visibility"] = "protected" if repo.protected else "private" if repo.private else "public"
            info = {name: info[name] for name in ("id", *wanted)}
        self.reply_json(info)

    def tree(self, repo: Repo, folder: str = "") -> None:
        entries = repo.entries()
        if folder and entries.get(folder, {}).get("type") != "directory":
            return self.missing("EntryNotFound")
        prefix = f"{folder}/" if folder else ""
        recursive = self.query.get("recursive", [""])[0].lower() == "true"
        inside = [path for path in entries if path.startswith(prefix) and (recursive or "/" not in path[len(prefix) :])]
        return self.reply_json([entries[path] for path in inside])

    def paths_info(self, repo: Repo) -> None:
        paths = parse_qs(self.body.decode()).get("paths", [])
        self.reply_json([entry for path, entry in repo.entries().items() if path in paths])

    def resolve(self, repo: Repo, path: str) -> None:
        headers = {"X-Repo-Commit": repo.commit}
        if repo.gated:
            return self.reply(403 if self.token else 401, b"{}", {"X-Error-Code": "GatedRepo"})
        if path not in repo.files:
            return self.missing("EntryNotFound", headers)
        if stored_as_lfs(path):  # for a client that has Xet turned on
            headers |= {"X-Xet-Hash": "ab" * 32, "X-Xet-Refresh-Route": f"{self.server.url}/xet-token"}
        content = repo.files[path]
        headers |= {"ETag": f'"{digest(content)}"', "Accept-Ranges": "bytes"}
        if found := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start, end = int(found[1]), min(int(found[2] or len(content)), len(content) - 1)
            headers["Content-Range"] = f"bytes {start}-{end}/{len(content)}"
            return self.reply(206, content[start : end + 1], headers)
        return self.reply(200, content, headers)

    def xet_token(self) -> None:
        """Names this server as the store of chunks, for which it has no route."""
        token = {"casUrl": self.server.url, "accessToken": READ_TOKEN, "exp": 2**32}
        headers = zip(("X-Xet-Cas-Url", "X-Xet-Access-Token", "X-Xet-Token-Expiration"), token.values(), strict=True)
        self.reply(200, json.dumps(token).encode(), {name: str(value) for name, value in headers})

    def missing(self, code: str, headers: dict[str, str] | None = None) -> None:
        self.reply(404, json.dumps({"error": code}).encode(), {"X-Error-Code": code, **(headers or {})})

    def refuse(self, status: int, message: str) -> None:
        self.reply(status, json.dumps({"error": message}).encode(), {"X-Error-Message": message})

    def reply_json(self, value: object) -> None:
        self.reply(200, json.dumps(value).encode(), {"Content-Type": "application/json"})

    def reply(self, status: int, content: bytes, headers: dict[str, str] | None = None) -> None:
        if self.failure == "drop reply":
            return
        self.send_response(status)
        for name, value in {"Content-Length": str(len(content)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        pass


WRITING = (Handler.settings, Handler.preupload, Handler.lfs_batch, Handler.commit)
ROUTES = [
    ("/api/whoami-v2", Handler.whoami),
    ("/xet-token", Handler.xet_token),
    ("/api/repos/create", Handler.create),
    ("/api/validate-yaml", Handler.validate),
    (r"/lfs/(?P<oid>\w+)", Handler.lfs_upload),
    (rf"{API}/settings", Handler.settings),
    (rf"{API}/preupload/(?P<revision>[^/]+)", Handler.preupload),
    (rf"{API}/commit/(?P<revision>[^/]+)", Handler.commit),
    (rf"{SITE}\.git/info/lfs/objects/batch", Handler.lfs_batch),
    (rf"{API}(/revision/(?P<revision>[^/]+))?", Handler.info),
    (rf"{API}/tree/(?P<revision>[^/]+)/?(?P<folder>.*)", Handler.tree),
    (rf"{API}/paths-info/(?P<revision>[^/]+)", Handler.paths_info),
    (rf"{SITE}/resolve/(?P<revision>[^/]+)/(?P<path>.+)", Handler.resolve),
]
