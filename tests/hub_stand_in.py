"""A loopback stand-in for the Hub, which the real `huggingface_hub` and `datasets` clients work against.

    with HubStandIn() as hub:
        hub.add("dataset", "owner/news", {"data/train.parquet": content})
        subprocess.run(command, env=os.environ | hub.environment(tmp_path))

Both libraries read HF_ENDPOINT when they are imported, so the client has to be a new process.
"""

import hashlib
import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

REPO = r"(?P<repo_id>[^/]+/[^/]+)"
API = rf"/api/(?P<kind>dataset|model)s/{REPO}"


@dataclass
class Repo:
    id: str
    files: dict[str, bytes]

    @property
    def commit(self) -> str:
        return digest(repr(sorted((path, digest(content)) for path, content in self.files.items())).encode())

    def entries(self) -> dict[str, dict]:
        """Every file and folder, as the tree routes describe them."""
        folders = {str(parent) for path in self.files for parent in PurePosixPath(path).parents} - {"."}
        entries = {path: {"type": "directory", "path": path, "oid": digest(path.encode())} for path in folders}
        for path, content in self.files.items():
            entries[path] = {"type": "file", "path": path, "oid": digest(content), "size": len(content)}
        return dict(sorted(entries.items()))


def digest(content: bytes) -> str:
    return hashlib.sha1(content).hexdigest()


class HubStandIn(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos: dict[tuple[str, str], Repo] = {}
        self.requests: list[str] = []  # such as "GET /api/datasets/owner/news"

    def __enter__(self) -> "HubStandIn":
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def add(self, kind: str, repo_id: str, files: dict[str, bytes]) -> None:
        """`kind` is "dataset" or "model"."""
        self.repos[kind, repo_id] = Repo(repo_id, dict(files))

    def environment(self, home: Path) -> dict[str, str]:
        """Variables that point a client here and nowhere else, with its caches under `home`."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_DATASETS_CACHE": str(home / "datasets"),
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
        for pattern, route in ROUTES:
            if found := re.fullmatch(pattern, url.path):
                parts = {name: unquote(value) for name, value in found.groupdict().items() if value}
                repo = self.server.repos.get((parts.pop("kind", "model"), parts.pop("repo_id")))
                if repo is None:
                    return self.missing("RepoNotFound")
                if parts.pop("revision", "main") not in ("main", repo.commit):
                    return self.missing("RevisionNotFound")
                return route(self, repo, **parts)
        return self.reply(404, b"{}")

    do_GET = do_HEAD = do_POST = dispatch

    def info(self, repo: Repo) -> None:
        siblings = [{"rfilename": path, "size": len(content)} for path, content in repo.files.items()]
        self.reply_json({"id": repo.id, "sha": repo.commit, "private": False, "tags": [], "siblings": siblings})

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
        if path not in repo.files:
            return self.missing("EntryNotFound", headers)
        content = repo.files[path]
        headers |= {"ETag": f'"{digest(content)}"', "Accept-Ranges": "bytes"}
        if found := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start, end = int(found[1]), min(int(found[2] or len(content)), len(content) - 1)
            headers["Content-Range"] = f"bytes {start}-{end}/{len(content)}"
            return self.reply(206, content[start : end + 1], headers)
        return self.reply(200, content, headers)

    def missing(self, code: str, headers: dict[str, str] | None = None) -> None:
        self.reply(404, json.dumps({"error": code}).encode(), {"X-Error-Code": code, **(headers or {})})

    def reply_json(self, value: object) -> None:
        self.reply(200, json.dumps(value).encode(), {"Content-Type": "application/json"})

    def reply(self, status: int, content: bytes, headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(content)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        pass


ROUTES = [
    (rf"{API}(/revision/(?P<revision>[^/]+))?", Handler.info),
    (rf"{API}/tree/(?P<revision>[^/]+)/?(?P<folder>.*)", Handler.tree),
    (rf"{API}/paths-info/(?P<revision>[^/]+)", Handler.paths_info),
    (rf"(/(?P<kind>dataset)s)?/{REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)", Handler.resolve),
]
