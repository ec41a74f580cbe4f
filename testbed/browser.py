"""Headless Chromium, for tests that look at a page."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from testbed.support import program

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextmanager
def chromium():
    executable = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def open_page(url, width=1280):
    """A loaded page. Its `requests` lists every URL that it asked for, and its `errors` what went wrong."""
    with chromium() as browser:
        page = browser.new_page(viewport={"width": width, "height": 900})
        page.requests, page.errors = [], []
        page.on("request", lambda request: page.requests.append(request.url))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.goto(url)
        yield page
