"""The console in a real Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect

#: The first is the same engine without the browser's own windows, and starts much faster.
PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
CHROMIUM = next(filter(None, map(shutil.which, PROGRAMS)), None)
NEEDS_A_BROWSER = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")]
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def go(page, path):
    page.goto(f"{page.url.partition('#')[0]}#/{path}")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def card(page, text):
    """Return an approval's card, once it takes presses."""
    found = page.locator(".approval").filter(has=page.locator(".preview, .text", has_text=text))
    expect(found.get_by_role("button").first).to_be_enabled()
    return found


def timeline(page):
    return page.get_by_role("list", name="Timeline")


def lose_next_reply(page, path):
    """Let the next POST to a path reach the server, and drop the reply."""

    def lose(route):
        if route.request.method != "POST":
            return route.fallback()
        route.fetch()
        route.abort()
        page.unroute(pattern, lose)

    pattern = re.compile(f"/v1/{path}$")
    page.route(pattern, lose)
