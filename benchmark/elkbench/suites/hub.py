"""The Hugging Face Hub: commits, sizes, downloads and uploads, with failures put in words."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple

from huggingface_hub import (
    CachedRevisionInfo,
    HfApi,
    constants,
    errors,
    hf_hub_download,
    scan_cache_dir,
    try_to_load_from_cache,
)
from huggingface_hub.hf_api import RepoFile

from elkbench.common.progress import stderr
from elkbench.common.storage import atomic, cache_folder, file_digest, json_digest
from elkbench.errors import InputError
from elkbench.suites.assets import Asset, needed_files


class Unreachable(InputError):
    """The Hub gave no answer, or none that says anything about the repository."""


class Listed(NamedTuple):
    size: int
    digest: str  # the SHA-256 of a large file, and Git's hash of any other


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    log_in = "log in with `hf auth login` or set HF_TOKEN"
    try:
        try:
            yield
        except errors.LocalEntryNotFoundError as error:  # which wraps most statuses of a file's request
            raise (error.__cause__ if isinstance(error.__cause__, Exception) else error) from None
    except InputError:
        raise
    except errors.GatedRepoError:
        raise InputError(
            f"{repository} is gated. Accept its terms at https://huggingface.co/{repository}, then {log_in}."
        ) from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"The Hub has no repository {repository}. Check the name; if it is private, {log_in}."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{repository} has no such revision. Check `revision` in the suite.") from None
    except errors.HFValidationError as error:
        raise InputError(f"{repository!r} is not a repository's name: {error}") from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status == 429 or status >= 500:
            raise Unreachable(f"The Hub answered {status} for {repository}. Try again later.") from None
        remedy = f"Your token is not valid: {log_in}." if status == 401 else "Check the name and your access."
        raise InputError(f"The Hub refused {repository} with status {status}. {remedy}") from None
    except Exception as error:  # the HTTP client, and so its errors, differ between releases of huggingface_hub
        raise Unreachable(
            f"Cannot transfer {repository}: {type(error).__name__}: {error}\n"
            "Check the connection, the free disk space and HF_HUB_OFFLINE, and run the command again."
        ) from None


def _note(*key: object) -> Path:
    return cache_folder("hub") / f"{json_digest([HfApi().endpoint, *key])}.json"


def _recall(note: Path) -> Any:
    """What `_keep` was given, or None if the note is missing or damaged."""
    with suppress(OSError, ValueError, TypeError):
        value, digest = json.loads(note.read_bytes())
        return value if digest == json_digest(value) else None
    return None


def _keep(note: Path, value: object) -> None:
    with suppress(OSError), atomic(note) as draft:  # a note only saves work, so a read-only cache still serves
        draft.write_text(json.dumps([value, json_digest(value)]))


def _downloaded(asset: Asset) -> CachedRevisionInfo | None:
    """The asset's revision in the Hub's own cache, where any program may have put it."""
    wanted = asset.revision or "main"
    with suppress(errors.CacheNotFound):
        for repository in scan_cache_dir(constants.HF_HUB_CACHE).repos:
            if (repository.repo_id, repository.repo_type) == (asset.hub, asset.repo_type):
                for revision in repository.revisions:
                    if wanted in revision.refs or (len(wanted) >= 7 and revision.commit_hash.startswith(wanted)):
                        return revision
    return None


def find_commit(asset: Asset) -> str:
    """The commit that a branch, tag or short hash stands for; without a connection, the one last seen."""
    assert asset.hub
    note = _note(asset.repo_type, asset.hub, asset.revision, "commit")
    try:
        with _explained(asset.hub):
            # By default it waits for ever, and the commit last seen would never get its turn.
            found = HfApi().repo_info(asset.hub, repo_type=asset.repo_type, revision=asset.revision, timeout=30)
            commit = str(found.sha)
    except Unreachable:
        if seen := _recall(note):
            return str(seen)
        if revision := _downloaded(asset):
            return revision.commit_hash
        raise
    _keep(note, commit)
    return commit


def _listing(asset: Asset) -> dict[str, Listed]:
    """A commit never changes, so the answer is kept, and a warm cache needs no connection."""
    assert asset.hub
    note = _note(asset.repo_type, asset.hub, asset.revision, "listing")
    if kept := _recall(note):
        return {name: Listed(*entry) for name, entry in kept.items()}
    try:
        with _explained(asset.hub):
            tree = HfApi().list_repo_tree(asset.hub, repo_type=asset.repo_type, revision=asset.revision, recursive=True)
            files = [entry for entry in tree if isinstance(entry, RepoFile)]
    except Unreachable:
        if not (revision := _downloaded(asset)):
            raise
        return {
            file.file_path.relative_to(revision.snapshot_path).as_posix(): Listed(
                file.size_on_disk, file.blob_path.name
            )
            for file in revision.files
        }
    listing = {file.path: Listed(file.size, file.lfs.sha256 if file.lfs else file.blob_id) for file in files}
    _keep(note, listing)
    return listing


def _fetch(asset: Asset, name: str, listed: Listed) -> Path:
    """huggingface_hub checks a download's size, and nothing else, then or later."""
    assert asset.hub
    fetch = partial(hf_hub_download, asset.hub, name, repo_type=asset.repo_type, revision=asset.revision)
    with _explained(asset.hub):
        if _is_sound(path := Path(str(fetch())), listed):
            return path
        stderr.print(f"{name} of {asset.hub} has a wrong checksum, and is downloaded again.")
        if _is_sound(Path(str(fetch(force_download=True))), listed):
            return path
    raise InputError(f"{name} of {asset.hub} came twice with a wrong checksum. Check any proxy or mirror.")


def _is_sound(path: Path, listed: Listed) -> bool:
    """A file is hashed once, and again if it has been written since."""
    note, stat = _note(str(path), "checked"), path.stat()
    stamp = [stat.st_size, stat.st_mtime_ns, listed.digest]
    if _recall(note) == stamp or not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", listed.digest):  # or it gave none
        return True
    if len(listed.digest) == 64:
        digest = file_digest(path)
    else:
        digest = hashlib.sha1(b"blob %d\0" % stat.st_size + path.read_bytes(), usedforsecurity=False).hexdigest()
    if digest == listed.digest:
        _keep(note, stamp)
    return digest == listed.digest


def _wanted(asset: Asset) -> dict[str, Listed]:
    listing = _listing(asset)
    if asset.within in listing:
        return {asset.within: listing[asset.within]}
    prefix = f"{asset.within.rstrip('/')}/" if asset.within else ""
    names = needed_files([name.removeprefix(prefix) for name in listing if name.startswith(prefix)])
    # Some repositories keep the shards of an earlier upload, which their index no longer names.
    for weights in ("model.safetensors", "pytorch_model.bin"):
        if (index := f"{weights}.index.json") in names:
            path = _fetch(asset, prefix + index, listing[prefix + index])
            shards = set(json.loads(path.read_bytes())["weight_map"].values())
            names = [name for name in names if name in shards or "-of-" not in name]
    # Mistral's repositories hold the weights a second time, for another library.
    if any(name.startswith("model") and name.endswith(".safetensors") for name in names):
        names = [name for name in names if not name.startswith("consolidated")]
    if not names:
        raise InputError(f"{asset.hub} has nothing at {asset.within or 'its top level'}.")
    return {prefix + name: listing[prefix + name] for name in names}


def sizes(asset: Asset) -> tuple[int, int]:
    """The bytes that an asset takes, and how many of them are still to be downloaded."""
    asset = asset.pinned()
    assert asset.hub
    wanted = _wanted(asset)
    missing = [
        size
        for name, (size, _) in wanted.items()
        if not isinstance(
            try_to_load_from_cache(asset.hub, name, revision=asset.revision, repo_type=asset.repo_type), str
        )
    ]
    return sum(size for size, _ in wanted.values()), sum(missing)


def download(asset: Asset) -> Path:
    asset = asset.pinned()
    files = {name: _fetch(asset, name, listed) for name, listed in _wanted(asset).items()}
    name, path = files.popitem()
    return path.parents[len(PurePosixPath(name).parts) - 1] / (asset.within or "")


def upload(folder: Path, repository: str, repo_type: Literal["model", "dataset"], *, private: bool) -> Asset:
    """Push a folder's files, and return them as an asset at the new commit."""
    with _explained(repository):
        HfApi().create_repo(repository, repo_type=repo_type, private=private, exist_ok=True)
        commit = HfApi().upload_folder(
            folder_path=folder, repo_id=repository, repo_type=repo_type, ignore_patterns=[".*", "*/.*"]
        )
    return Asset(hub=repository, revision=commit.oid, repo_type=repo_type)
