"""The Hugging Face Hub: commits, sizes, downloads and uploads, with failures put in words.

huggingface_hub's own cache keeps the files, the listings and the commits last seen, and so serves its offline mode.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal

import huggingface_hub
from huggingface_hub import HfApi, errors
from huggingface_hub.utils.tqdm import disable_progress_bars

from elkbench.common.progress import stderr
from elkbench.common.storage import cache_folder, file_digest, json_digest
from elkbench.errors import InputError
from elkbench.suites.needed_files import needed_files

RepoType = Literal["model", "dataset"]
_SMALL_FILES = [".gitattributes", "config.json"]


class Unreachable(InputError):
    """The Hub gave no answer, or none that says anything about the repository."""


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    log_in = "log in with `hf auth login` or set HF_TOKEN"
    try:
        try:
            yield
        except (errors.LocalEntryNotFoundError, errors.RevisionResolutionError) as error:  # these wrap a status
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


@dataclass(frozen=True)
class Location:
    """A repository at a revision, or a file or folder `within` it."""

    repository: str
    repo_type: RepoType
    revision: str | None
    within: str | None

    def commit(self) -> str:
        """The commit that a branch, tag or short hash stands for; without a connection, the one last seen."""
        resolve = partial(HfApi().resolve_revision, self.repository, repo_type=self.repo_type, revision=self.revision)
        try:
            with _explained(self.repository):
                return resolve().resolved
        except Unreachable:  # huggingface_hub does not count a rate limit as an outage
            with suppress(errors.RevisionResolutionError):
                return resolve(local_files_only=True).resolved
            raise

    def sizes(self) -> tuple[int, int]:
        """The bytes that it takes, and how many of them are still to be downloaded."""
        wanted = self._wanted()
        cached = partial(huggingface_hub.try_to_load_from_cache, revision=self.revision, repo_type=self.repo_type)
        missing = [size for name, size in wanted.items() if not isinstance(cached(self.repository, name), str)]
        return sum(wanted.values()), sum(missing)

    def download(self) -> Path:
        files = {name: self._fetch(name) for name in self._wanted()}
        name, path = files.popitem()
        return path.parents[len(PurePosixPath(name).parts) - 1] / (self.within or "")

    def _listing(self) -> dict[str, int]:
        """Each file's size. Downloading any part of a snapshot puts its listing in the cache."""
        cached_tree = partial(huggingface_hub.get_cached_repo_tree, repo_type=self.repo_type, revision=self.revision)
        with suppress(errors.CachedRepoTreeNotFoundError):
            return {file.path: file.size for file in cached_tree(self.repository)}
        disable_progress_bars("huggingface_hub.snapshot_download")
        with _explained(self.repository):
            snapshot = huggingface_hub.snapshot_download(
                self.repository, repo_type=self.repo_type, revision=self.revision, allow_patterns=_SMALL_FILES
            )
        with suppress(errors.CachedRepoTreeNotFoundError):
            return {file.path: file.size for file in cached_tree(self.repository)}
        # There is no connection, and another program fetched these files one by one.
        files = [file for file in Path(snapshot).rglob("*") if file.is_file()]
        return {file.relative_to(snapshot).as_posix(): file.stat().st_size for file in files}

    def _wanted(self) -> dict[str, int]:
        listing = self._listing()
        if self.within in listing:
            return {self.within: listing[self.within]}
        prefix = f"{self.within.rstrip('/')}/" if self.within else ""
        names = needed_files([name.removeprefix(prefix) for name in listing if name.startswith(prefix)])
        # Some repositories keep the shards of an earlier upload, which their index no longer names.
        for weights in ("model.safetensors", "pytorch_model.bin"):
            if (index := f"{weights}.index.json") in names:
                shards = set(json.loads(self._fetch(prefix + index).read_bytes())["weight_map"].values())
                names = [name for name in names if name in shards or "-of-" not in name]
        # Mistral's repositories hold the weights a second time, for another library.
        if any(name.startswith("model") and name.endswith(".safetensors") for name in names):
            names = [name for name in names if not name.startswith("consolidated")]
        if not names:
            raise InputError(f"{self.repository} has nothing at {self.within or 'its top level'}.")
        return {prefix + name: listing[prefix + name] for name in names}

    def _fetch(self, name: str) -> Path:
        """huggingface_hub checks a download's size, and nothing else, then or later."""
        fetch = partial(huggingface_hub.hf_hub_download, repo_type=self.repo_type, revision=self.revision)
        with _explained(self.repository):
            if _is_sound(path := Path(str(fetch(self.repository, name)))):
                return path
            stderr.print(f"{name} of {self.repository} has a wrong checksum, and is downloaded again.")
            if _is_sound(Path(str(fetch(self.repository, name, force_download=True)))):
                return path
        raise InputError(f"{name} of {self.repository} came twice with a wrong checksum. Check any proxy or mirror.")


def _is_sound(path: Path) -> bool:
    """A cached file is a link to one named by its SHA-256, or if it is small, by Git's hash of it."""
    expected = path.readlink().name if path.is_symlink() else ""
    stat = path.stat()
    # A file is hashed once, and again if it has been written since.
    checked = cache_folder("hub") / json_digest([str(path), stat.st_size, stat.st_mtime_ns, expected])
    if checked.exists() or not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", expected):
        return True
    if len(expected) == 64:
        digest = file_digest(path)
    else:
        digest = hashlib.sha1(b"blob %d\0" % stat.st_size + path.read_bytes(), usedforsecurity=False).hexdigest()
    if digest == expected:
        with suppress(OSError):  # this only saves work, so a read-only cache still serves
            checked.parent.mkdir(parents=True, exist_ok=True)
            checked.touch()
    return digest == expected


def push(folder: Path, repository: str, repo_type: RepoType, *, private: bool) -> str:
    """Push a folder's files, and return the new commit."""
    with _explained(repository):
        HfApi().create_repo(repository, repo_type=repo_type, private=private, exist_ok=True)
        commit = HfApi().upload_folder(
            folder_path=folder, repo_id=repository, repo_type=repo_type, ignore_patterns=[".*", "*/.*"]
        )
    return commit.oid
