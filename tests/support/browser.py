"""Headless Chromium, for the tests of the site."""

import shutil

from support.commands import answer

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def built(board, site, *options):
    answer("board", "--board", board, "--html", site, *options)
    return site.as_uri()


def names(page, within=""):
    return page.locator(f"{within} tr[data-id]:visible .method > a").all_inner_texts()
