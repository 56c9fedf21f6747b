"""The site in headless Chromium, opened from disk."""

import functools
import hashlib
import http.server
import re
import threading

import pytest
from playwright.sync_api import expect

from support.boards import HOSTILE, RECORDED, RERUN, add_entry, hostile_board, noise
from support.browser import built, names
from support.commands import answer

PAGES = ["index.html", "compare.html", "entries/mini/probe/logr.html", "entries/mini/extractor/gcg.html"]


def test_the_board_reads_with_no_scripts(browser, site):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{site}/index.html")
        assert names(page) == [row["name"] for row in answer("board", "--board", RECORDED, "--suite", "mini")]


def test_sorting_by_keyboard_keeps_the_tiers_apart(page, site):
    page.goto(f"{site}/index.html?track=probe")
    rows = answer("board", "--board", RECORDED, "--suite", "mini", "--track", "probe", "--access", "activations")
    scores = {row["name"]: row["tasks"]["hemisphere"]["value"] for row in rows if not row["control"]}
    for descending in True, False:
        page.get_by_role("button", name="hemisphere").first.press("Enter")
        shown = [scores[name] for name in names(page, "#section-1 [data-access=activations]")]
        assert shown == sorted(scores.values(), reverse=descending)


def test_filters_combine_and_survive_a_reload(page, tmp_path):
    add_entry(tmp_path, "first", 0.9 + noise(0), author="Some Lab", rerun=RERUN)
    add_entry(tmp_path, "second", 0.5 + noise(1), description="A pooled probe", access="unlabeled")
    add_entry(tmp_path, "control", noise(2), control=True)
    add_entry(tmp_path, "third", noise(3), track="detector")
    page.goto(built(tmp_path, tmp_path / "site") + "/index.html")
    page.get_by_role("searchbox").fill("LAB some")
    assert names(page) == ["first"]
    page.get_by_role("searchbox").fill("")
    page.get_by_label("Access tier").select_option("unlabeled")
    page.reload()
    expect(page.locator("#count")).to_have_text("2 of 4 entries")
    assert names(page) == ["second", "control"]
    page.get_by_label("Rerun only").check()
    expect(page.get_by_text("No entry matches")).to_be_visible()
    page.locator(".leaders a").last.click()  # a card clears the filters that hide its track
    assert names(page) == ["first", "second", "control", "third"]


@pytest.mark.parametrize(("a", "b", "digits"), [("logr", "crc", 3), ("gcg", "icm", 2)])
def test_two_picked_entries_compare_as_in_the_terminal(page, site, a, b, digits):
    page.goto(f"{site}/index.html")
    for name in a, b:
        page.get_by_label(f"Compare {name}", exact=True).press("Space")
    page.locator("#tray a").press("Enter")
    expected = answer("compare", a, b, "--board", RECORDED, "--suite", "mini")
    expect(page.locator("#verdict")).to_contain_text("told apart" if expected[0]["tied"] else "is ahead of")
    for row in expected:
        shown = page.locator("#differences tbody tr").filter(
            has_text=re.compile(f"^{row['name']}(tied|{a} |{b} )", re.I)
        )
        value, low, high = (f"{round(row[key], digits) + 0:.{digits}f}" for key in ("value", "low", "high"))
        assert shown.locator(".score").inner_text().lstrip("+") == f"{value}\n{low} to {high}"
    page.get_by_label("Swap").click()
    expect(page.locator("#command")).to_contain_text(re.compile(f"/{b} .*/{a}$"))


def test_an_entrys_page_plots_each_layer_and_each_k(page, site):
    page.goto(f"{site}/{PAGES[2]}")
    lines = [line.get_attribute("points").split() for line in page.locator("polyline.target").all()]
    assert [len(points) for points in lines] == [30] * 4
    page.goto(f"{site}/{PAGES[3]}")
    assert page.locator(".multiples circle").count() == 5 * 7


@pytest.mark.parametrize("width", [320, 390, 820, 1280])
def test_no_page_is_wider_than_the_screen(page, site, width):
    page.set_viewport_size({"width": width, "height": 800})
    for name in "index.html?details=on", *PAGES[1:]:
        page.goto(f"{site}/{name}")
        page.locator("td.score").first.wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_theme_follows_the_system_until_one_is_chosen(page, site):
    def is_dark():
        return int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]) < 128

    page.goto(f"{site}/index.html")
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    assert not is_dark()


class PatientServer(http.server.ThreadingHTTPServer):
    request_queue_size = 128  # a browser opens 6 connections at once, and on a busy machine the usual 5 overflow


def test_the_site_works_from_a_folder_of_a_web_server(page, site, folder):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder.parent)
    with PatientServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/project/")
        page.get_by_role("link", name="logr", exact=True).click()
        page.get_by_role("link", name="Compare with any other").click()
        expect(page.locator("#command")).to_contain_text("compare mini/probe/logr ")
        page.wait_for_load_state("networkidle")
        page.close()  # first, or a request that is still under way would be reset
        server.shutdown()


def test_users_text_stays_text(page, tmp_path):
    for place, text in enumerate(HOSTILE):
        site = built(hostile_board(tmp_path / str(place), text), tmp_path / f"site-{place}")
        for name in "index.html", "compare.html", "entries/s/probe/a_b_c.html":
            page.goto(f"{site}/{name}")
            expect(page.locator("main")).to_contain_text(text)
            assert page.locator("main :is(img, script, [onmouseover], [href^=javascript])").count() == 0
        assert page.locator(".credits a").get_attribute("href") == "https://example.invalid/" + "".join(text.split())


def test_colouring_leaves_the_source_as_it_is(page, tmp_path):
    code = 'def f():\n    """<script>"""\n    return \'#\', 1e-3  # "</code>\n'
    source = {"method": "m.py:M", "sha256": {"m.py": hashlib.sha256(code.encode()).hexdigest()}}
    (folder := add_entry(tmp_path, "m", noise(0), source=source) / "source").mkdir()
    (folder / "m.py").write_text(code)
    page.goto(built(tmp_path, tmp_path / "site") + "/entries/s/probe/m.html")
    assert page.locator(".file code").text_content() == code
    assert page.locator(".file .c1").all_inner_texts() == ['# "</code>']
