"""The status page, as its tests work it."""

from contextlib import contextmanager

from playwright.sync_api import expect

from monitor.demo.reactor import TAGS
from testbed import plant
from testbed.browser import open_page

expect.set_options(timeout=60_000)

PHONE = 390
# A test's samples span hours and are sent in a moment, so they count as current for a day.
UNIT = {"model": "reactor.model", "no_data_after": "1d"}

# The text of whatever runs off its card or the screen, or is too small to read.
MISFITS = """() => [...document.querySelectorAll("header *, section *, dialog[open] *")]
    .filter((element) => element.checkVisibility() && element.getClientRects().length)
    .filter((element) => {
        const [own, card] = [element, element.parentElement.closest("svg, header, section, dialog")]
            .map((each) => each.getBoundingClientRect());
        const tiny = element.matches("text") && own.height < 10;
        return tiny || own.left < card.left - 1 || own.right > Math.min(card.right, innerWidth) + 1;
    })
    .map((element) => `${element.nodeName}: ${element.textContent}`)"""


@contextmanager
def page_of(live, address="", width=1280, base=None):
    """It must ask nothing of anyone else, have no script fail, and fit a phone in the end."""
    base = base or live.url + "/"
    with open_page(base + address, width) as page:
        yield page
        assert_fits(page)
        assert all(url.removeprefix("blob:").startswith(base) for url in page.requests)
        assert all("Failed to load resource" in error for error in page.errors), page.errors


def assert_fits(page):
    size = page.viewport_size
    page.set_viewport_size({"width": PHONE, "height": size["height"]})
    page.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    misfits = page.evaluate(MISFITS)
    assert not misfits, misfits
    page.set_viewport_size(size)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def card(page, alarm="process"):
    return page.locator("#alarms article").filter(has=page.locator(".mark", has_text=alarm))


def confirm(page, **typed):
    for name, text in {"by": "ann", **typed}.items():
        field = page.locator(f"dialog [name={name}]")
        field.select_option(text) if name in ("for", "verdict") else field.fill(text)
    button(page, "Confirm").click()


def act(page, action, alarm="process", **typed):
    button(card(page, alarm), action).click()
    confirm(page, **typed)


def send_block(live, unit, rows, first, tags=TAGS):
    live.send(
        {"unit": unit, "tags": tags, "time": plant.times(len(rows), first).tolist(), "rows": rows.tolist()}
    )
