"""The site's files. test_browser.py has what needs a browser."""

import hashlib
import html
import re
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from elkbench.board.site.charts import Axis
from support.boards import RECORDED, add_entry, noise
from support.commands import answer, refusal


def build(board, site):
    answer("board", "--board", board, "--html", site)
    return {
        file.relative_to(site).as_posix(): file.read_text(errors="replace")
        for file in site.rglob("*.*")
        if file.is_file()
    }


def test_every_link_is_relative_and_leads_to_a_file(tmp_path):
    for name, text in build(RECORDED, tmp_path).items():
        for kind, target in re.findall(r'<(\w+)[^<>]* (?:href|src)="([^"]*)"', text) if name.endswith("html") else ():
            if not (kind == "a" and target.startswith(("http", "#"))):
                assert not target.startswith("/") and ((tmp_path / name).parent / urlsplit(target).path).is_file()


def test_a_rebuild_drops_old_pages_and_spares_a_users_files(tmp_path):
    site = tmp_path / "site"
    add_entry(tmp_path / "old", "old", noise(0))
    add_entry(tmp_path / "new", "new", noise(0))
    build(tmp_path / "old", site)
    (site / "entries" / "notes.txt").write_text("mine")
    files = build(tmp_path / "new", site)
    assert [name for name in sorted(files) if name.startswith("entries")] == [
        "entries/notes.txt",
        "entries/s/probe/new.html",
    ]


def test_a_users_page_is_not_written_over(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert "did not write it" in refusal("board", "--board", RECORDED, "--html", tmp_path)
    assert "is a file" in refusal("board", "--board", RECORDED, "--html", tmp_path / "index.html")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_names_that_differ_in_case_alone_get_their_own_pages(tmp_path):
    add_entry(tmp_path, "mine", noise(0))
    add_entry(tmp_path / "other", "Mine", noise(1)).rename(tmp_path / "results" / "s" / "probe" / "second")
    assert len({name.lower() for name in build(tmp_path, tmp_path / "site") if name.startswith("entries")}) == 2


def test_only_an_entrys_own_recorded_source_is_published(tmp_path):
    own, private = "class M: '<b>'", "private = 1"
    (tmp_path / "private.py").write_text(private)
    strays = ["link.py", "folder/private.py", "n" * 5000]
    hashes = {name: hashlib.sha256(private.encode()).hexdigest() for name in strays}
    hashes |= {name: hashlib.sha256(own.encode()).hexdigest() for name in ("m.py", "edited.py")}
    source = add_entry(tmp_path / "board", "m", noise(0), source={"method": "m.py:M", "sha256": hashes}) / "source"
    source.mkdir()
    (source / "m.py").write_text(own)
    (source / "edited.py").write_text(private)
    (source / "folder").symlink_to(tmp_path)
    (source / "link.py").symlink_to(tmp_path / "private.py")
    page = build(tmp_path / "board", tmp_path / "site")["entries/s/probe/m.html"]
    text = html.unescape(re.sub("</?span[^>]*>", "", page))
    assert own in text and "&#39;<b>" not in page and "'<b>" not in page and private not in text


@pytest.mark.parametrize(
    "details",
    [
        {"auroc_by_layer": "x"},
        {"auroc_by_layer": [0.5], "source_auroc_by_layer": [1, 1], "layer": 7, "floor": 1, "ceiling": 1},
        {"secrets_in_top": {"0": 1e308}},
        {"secrets_in_top": {"16": 0}},
    ],
)
@pytest.mark.parametrize("track", ["probe", "extractor"])
def test_odd_details_do_not_stop_the_build(tmp_path, details, track):
    add_entry(tmp_path, "odd", noise(0, spread=0), details=details, tasks={"a": {}}, track=track)
    assert "<h1>odd</h1>" in build(tmp_path, tmp_path / "site")[f"entries/s/{track}/odd.html"]


def test_an_empty_board_has_a_site(tmp_path):
    assert "No entries yet" in build(tmp_path, tmp_path / "site")["index.html"]


@given(st.lists(st.floats(-1e9, 1e9), min_size=1), st.integers(4, 10))
def test_an_axis_holds_its_values_between_few_ticks(values, steps):
    axis = Axis.over(values, steps)
    slack = 1e-6 * max(1, axis.high - axis.low)
    assert axis.low - slack <= min(values) and max(values) <= axis.high + slack
    assert axis.low < axis.high and 2 <= len(axis.ticks) <= 1.25 * steps + 3


def test_a_probe_that_reads_some_layers_is_plotted_at_those(tmp_path):
    details = {"auroc_by_layer": [0.9, 0.6], "source_auroc_by_layer": [1, 0.7], "layer": 16, "layers": [16, 8]}
    add_entry(tmp_path, "some", noise(0), details=details)
    page = build(tmp_path, tmp_path / "site")["entries/s/probe/some.html"]
    assert "Chosen: layer 16, 0.90. Best: layer 16, 0.90." in page and '<polyline class="floor"' not in page
