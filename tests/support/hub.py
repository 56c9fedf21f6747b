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
    message: str = ""
    faults: dict = field(default_factory=dict)  # for a file, what befalls its next downloads: "cut", "garbled"
    file_status: int | None = None


def listed(name, content):
    """As the Hub lists a file: a large one has its SHA-256, beside the Git hash of the pointer to it."""
    entry = {"type": "file", "path": name, "size": len(content)}
    if name.endswith((".safetensors", ".parquet")):
        digest = hashlib.sha256(content).hexdigest()
        return entry | {"oid": "0" * 40, "lfs": {"oid": digest, "size": len(content), "pointerSize": 130}}
    return entry | {"oid": hashlib.sha1(f"blob {len(content)}\0".encode() + content).hexdigest()}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, status=200, fault=None, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write({"cut": body[: len(body) // 2], "garbled": body[::-1]}.get(fault, body))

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
            return self.reply({}, repository.status, X_Error_Message=repository.message)
        if revision not in (None, "main") and not repository.commit.startswith(revision):
            return self.reply({}, 404, X_Error_Code="RevisionNotFound")
        if action == "tree":
            return self.reply([listed(*each) for each in repository.files.items()])
        if action != "resolve":
            return self.reply({"id": name, "sha": repository.commit})
        if repository.gated:  # a gated repository shows its listing, and keeps its files
            return self.reply({}, 403, X_Error_Code="GatedRepo")
        if file not in repository.files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound")
        if repository.file_status:
            return self.reply({}, repository.file_status)
        content, faults = repository.files[file], repository.faults.get(file)
        entry, fault = listed(file, content), faults.pop(0) if faults and self.command == "GET" else None
        etag = f'"{entry.get("lfs", entry)["oid"]}"'
        return self.reply(content, fault=fault, ETag=etag, X_Repo_Commit=repository.commit)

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
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
