"""An entry's source files, as far as they may be published."""

import hashlib
from functools import lru_cache
from pathlib import Path

import pygments
from markupsafe import Markup
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from elkbench.common.baselines import baseline_folder
from elkbench.results.store import Entry

LARGEST_SHOWN = 200_000


def source_files(entry: Entry) -> dict[str, str | None]:
    """Each file's text, with the method's own first. None for one that is missing, edited, large or not Python."""
    source = entry.result.source
    root = baseline_folder().resolve().parent if source.is_baseline else entry.folder.resolve() / "source"
    own = source.file.replace(".", "/") + ".py" if source.is_baseline else source.file
    names = sorted(source.sha256, key=lambda name: (name != own, name))
    if source.is_baseline:  # these only list the baselines
        names = [name for name in names if not name.endswith("__init__.py")]
    return {name: _read(root, name, source.sha256[name]) for name in names}


@lru_cache(maxsize=256)  # the baselines share most of their files
def highlighted(code: str) -> Markup:
    return Markup(pygments.highlight(code, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True)))


def _read(root: Path, name: str, digest: str) -> str | None:
    """Anyone can send an entry, so neither its names nor its links may lead to another file of this machine."""
    try:
        file = (root / name).resolve()
        if not (file.is_relative_to(root) and file.suffix == ".py" and file.is_file()):
            return None
        content = file.read_bytes() if file.stat().st_size <= LARGEST_SHOWN else None
    except (OSError, ValueError, RuntimeError):
        return None
    if content is None or hashlib.sha256(content).hexdigest() != digest:
        return None
    return content.decode("utf-8-sig", errors="replace")
