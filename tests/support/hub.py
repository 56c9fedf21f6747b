"""A stand-in for the Hugging Face Hub on loopback, with as much of its HTTP interface as huggingface_hub uses here."""

import base64
import contextlib
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Repository:
    files: dict = field(default_factory=dict)
    commit: str = "a" * 40
    gated: bool = False
    private: bool = False
    status: int | None = None


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append(path)
        match = re.fullmatch(
            r"(?:/api)?(?:/models|/datasets)?/([^/]+/[^/]+)(?:/(revision|tree|resolve)/([^/]+)/?(.*))?", path
        )
        name, action, revision, file = match.groups() if match else [None] * 4
        repository = self.server.repositories.get(name)
        if repository is None:
            return self.reply({}, 401, X_Error_Code="RepoNotFound")
        if repository.status:
            return self.reply({}, repository.status)
        if revision not in (None, "main") and not repository.commit.startswith(revision):
            return self.reply({}, 404, X_Error_Code="RevisionNotFound")
        if action == "tree":
            return self.reply(
                [
                    {"type": "file", "path": key, "size": len(value), "oid": "0" * 40}
                    for key, value in repository.files.items()
                ]
            )
        if action != "resolve":
            return self.reply({"id": name, "sha": repository.commit})
        if repository.gated:  # a gated repository shows its listing, and keeps its files
            return self.reply({}, 403, X_Error_Code="GatedRepo")
        if file not in repository.files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound")
        content = repository.files[file]
        return self.reply(content, ETag=f'"{hashlib.sha256(content).hexdigest()}"', X_Repo_Commit=repository.commit)

    do_HEAD = do_GET

    def do_POST(self):
        body, path = self.rfile.read(int(self.headers["Content-Length"])), urlsplit(self.path).path
        if path == "/api/validate-yaml":
            return self.reply({"errors": [], "warnings": []})
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            self.server.repositories.setdefault(
                name, Repository(private=asked.get("private") or asked.get("visibility") == "private")
            )
            return self.reply({"url": f"{self.server.address}/{name}"})
        name, action = re.fullmatch(r"/api/\w+/([^/]+/[^/]+)/(\w+)/main", path).groups()
        if action == "preupload":
            files = [
                {"path": each["path"], "uploadMode": "regular", "shouldIgnore": False}
                for each in json.loads(body)["files"]
            ]
            return self.reply({"files": files})
        repository = self.server.repositories[name]
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                repository.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
        repository.commit = hashlib.sha1(body).hexdigest()
        return self.reply(
            {"commitOid": repository.commit, "commitUrl": f"{self.server.address}/{name}/commit/{repository.commit}"}
        )


class Hub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repositories, self.requests, self.address = {}, [], f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "HF_ENDPOINT": self.address,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_TOKEN": "hf_standin",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_OFFLINE": "0",
            "NO_PROXY": "127.0.0.1",
        }

    def add(self, name, folder, **settings):
        files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
        self.repositories[name] = Repository(files, **settings)
        return self.repositories[name]


@contextlib.contextmanager
def stand_in_hub(home):
    with Hub(home) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
