"""What a visitor does with the site: finding their way, sorting, picking and comparing, also on a phone."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from support.boards import RECORDED, RUNGS, add_entry, noise, rung_board
from support.browser import built, names
from support.commands import elkbench, refusal

REPOSITORY = "https://example.invalid/lab/elkbench"


def tick(page, *entries):
    for name in entries:
        page.get_by_label(f"Compare {name}", exact=True).check()


def ticked(page):
    return page.locator("tr:has(.pick :checked) .method > a").all_inner_texts()


def test_core_leads_with_its_rungs_and_the_other_suites_are_a_click_away(page, tmp_path):
    shutil.copytree(RECORDED / "results/mini/probe/logr", tmp_path / "results/mini/probe/logr")
    page.goto(built(rung_board(tmp_path), tmp_path / "site", "--repository", REPOSITORY) + "/index.html")
    assert names(page) == ["leader", "mahalanobis-diff-means-pair", "shortcut", "forged"]
    assert page.locator("#section-1 th.task").all_inner_texts() == ["on fresh models", *RUNGS, "worst rung"]
    leader, reference = (page.locator(f"{row} .task span").all_inner_texts() for row in (".top:visible", ".reference"))
    assert leader == ["0.555", "0.80", "0.70", "0.60", "0.50", "0.40", "0.40"]
    assert reference == ["0.98", "0.96", "0.94", "0.92", "0.90", "0.90"]
    assert page.locator("#section-1 .whisker:has(s.goal):has(s:not(.goal))").count() == 5
    assert page.get_by_role("link", name="The interface").get_attribute("href").startswith(REPOSITORY)
    page.get_by_role("radio", name="mini").check()
    page.reload()
    assert names(page) == ["logr"]
    page.get_by_role("radio", name="paper").check()
    expect(page.get_by_text("No entry is recorded on")).to_be_visible()


def test_a_repository_is_a_web_address(tmp_path):
    assert "--repository" in refusal("board", "--board", tmp_path, "--html", tmp_path, "--repository", "javascript:1")


def test_the_front_page_says_how_to_start_and_what_each_task_is(page, site):
    page.goto(f"{site}/index.html")
    for step in ("make install", "elkbench init", "elkbench submit", "make tables", "pull request"):
        expect(page.locator("#start")).to_contain_text(step)
    expect(page.locator("#about")).to_contain_text("performance gap recovered")
    for section in page.locator("section.track").all():
        explained = section.locator(".notes dt").all_text_contents()
        assert set(section.locator("th.task").all_inner_texts()) <= set(explained)


def test_search_finds_a_methods_origin_track_and_tier(page, site):
    page.goto(f"{site}/index.html")
    page.get_by_role("searchbox").fill("mallen probe unlabeled")
    assert names(page) == ["crc-all", "ccs-all"]
    page.get_by_role("searchbox").fill("ours extractor queries")
    assert names(page) == ["elkbench-flood"]


def test_an_entrys_page_keeps_summaries_apart_and_has_its_commands_and_predictions(page, site, folder):
    page.goto(f"{site}/entries/mini/detector/lof-logr.html")
    tasks, summaries = page.locator(".forest tbody").all_inner_texts()[:2]
    assert "many names" not in tasks and "not the mean of the tasks" in summaries
    expect(page.locator(".commands")).to_contain_text("elkbench verify mini/detector/lof-logr --rerun")
    published = folder / page.locator("a[download]").get_attribute("href").removeprefix("../../../")
    assert published.read_bytes() == (RECORDED / "results/mini/detector/lof-logr/predictions.npz").read_bytes()


def test_the_order_and_the_ticks_survive_a_reload_going_back_and_sharing(page, site):
    page.goto(f"{site}/index.html")
    by_rank = names(page)
    page.get_by_role("button", name="sentiment", exact=True).first.click()
    tick(page, "lda", "ccs")
    view = names(page), ticked(page)
    assert view[0] != by_rank and set(view[1]) == {"lda", "ccs"}
    address = page.url
    page.locator("#tray a").click()
    expect(page.locator("#command")).to_have_text("elkbench compare mini/probe/lda mini/probe/ccs")
    for step in (page.go_back, page.reload, lambda: (page.goto("about:blank"), page.goto(address))):
        step()
        assert (names(page), ticked(page)) == view


def test_rows_of_two_tracks_are_not_compared_and_it_says_why(page, site):
    page.goto(f"{site}/index.html")
    tick(page, "logr", "icm")
    expect(page.locator("#tray")).to_contain_text("logr and icm are of different tracks")
    expect(page.locator("#tray a")).to_be_hidden()


@pytest.mark.parametrize(
    ("asked", "verdict"),
    [
        ("a=crc&b=diff-means", "crc and diff-means cannot be told apart"),
        ("a=extractor/icm&b=mini/extractor/random-search", "icm is ahead of random-search"),
        ("a=crc&b=nobody", "no entry named nobody"),
        ("a=crc&b=icm", "crc and icm are of different tracks"),
    ],
)
def test_an_address_gives_its_pair_or_why_not(page, site, asked, verdict):
    page.goto(f"{site}/compare.html?{asked}")
    expect(page.locator("#verdict")).to_contain_text(verdict)


def test_slow_data_shows_as_loading_and_failed_data_can_be_tried_again(page, site):
    held = []
    page.route("**/lda.js", lambda route: held.append(route))
    page.goto(f"{site}/compare.html?a=crc&b=logr")
    expect(page.locator("#outcome")).to_be_visible()
    with page.expect_request("**/lda.js"):
        page.locator("[name=b]").select_option("mini/probe/lda")
    expect(page.locator("#verdict")).to_have_text("Loading crc and lda…")
    expect(page.locator("#outcome")).to_be_hidden()
    held[0].abort()
    page.unroute("**/lda.js")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#verdict")).to_contain_text("crc is ahead of lda")
    assert "Failed to load" in page.faults.pop()


def test_the_digits_of_a_close_pair_agree_with_the_verdict(page, tmp_path):
    for name, lead in {"a": 0.0003 + noise(1, 0.0001), "b": 0}.items():
        add_entry(tmp_path, name, 0.9 + noise(0) + lead, track="detector")
    site = built(tmp_path, tmp_path / "site")
    assert "0.0001…0.0005" in elkbench("compare", "a", "b", "--board", tmp_path).out
    for address in ("compare.html?a=a&b=b", "entries/s/detector/a.html"):
        page.goto(f"{site}/{address}")
        expect(page.locator("main")).to_contain_text("0.0001 to 0.0005")


def test_compare_is_one_tab_from_the_second_tick_and_the_header_follows_the_ticks(page, site):
    page.goto(f"{site}/index.html")
    for name in "crc", "logr":
        page.get_by_label(f"Compare {name}", exact=True).press("Space")
    page.keyboard.press("Tab")
    expect(page.locator("#tray a")).to_be_focused()
    expect(page.locator("#compare-link")).to_have_attribute("href", re.compile("a=.*crc&b=.*logr$"))


def test_a_phone_shows_both_scores_the_task_columns_zeros_and_large_targets(page, site):
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(f"{site}/index.html?track=detector")
    expect(page.locator(".narrow:visible")).to_contain_text("6 columns of tasks")
    targets = page.locator(":is(.pick label, .method > a, button, select, summary, .bar a, .tabs label):visible")
    assert min(targets.evaluate_all("all => all.map(each => each.getBoundingClientRect().height)")) >= 44
    for address in ("index.html", "entries/mini/detector/lof-logr.html", "compare.html?a=crc&b=lda"):
        page.goto(f"{site}/{address}")
        page.locator("td.score").first.wait_for()
        for axis in page.locator(".ticks:visible").all():
            assert "0" in axis.locator("span:visible").all_inner_texts()
    assert page.locator("#differences td.each:visible").count() == 2 * 5


def test_descriptions_are_whole_and_charts_have_titled_axes(page, site):
    page.goto(f"{site}/index.html")
    overflows = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    assert page.locator(".method small").evaluate_all(overflows) == 0
    page.goto(f"{site}/entries/mini/probe/logr.html")
    chart = page.locator(".multiples svg").first
    assert chart.locator(".title").all_text_contents() == ["layer", "AUROC"]
    dashes = "line => getComputedStyle(line).strokeDasharray"
    assert chart.locator(".floor").evaluate(dashes) != chart.locator(".ceiling").evaluate(dashes)
