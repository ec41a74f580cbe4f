"""`python -m testbed.pictures` takes the manual's pictures, by following docs/getting-started.md."""

import re
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from PIL import Image
from playwright.sync_api import expect

from testbed.browser import open_page
from testbed.live import LiveDaemon
from testbed.status_page import button
from testbed.support import PCAMON, ROOT, pcamon

PICTURES = ROOT / "docs" / "pictures"
TUTORIAL = (ROOT / "docs" / "getting-started.md").read_text(encoding="utf-8")
WIDTH, MARGIN = 1100, 2
# From the top of the page, since opening a trend scrolls the window.
BOX = """(part) => {
    const { x, y, width, height } = part.getBoundingClientRect();
    return { x, y: y + scrollY, width, height };
}"""


def save(name, page, *parts):
    """The least rectangle of the page that holds these parts."""
    page.evaluate("scrollTo(0, 0)")
    boxes = [part.evaluate(BOX) for part in parts]
    left, top = (min(box[at] for box in boxes) - MARGIN for at in "xy")
    right = max(box["x"] + box["width"] for box in boxes) + MARGIN
    bottom = max(box["y"] + box["height"] for box in boxes) + MARGIN
    clip = {"x": left, "y": top, "width": right - left, "height": bottom - top}
    picture = Image.open(BytesIO(page.screenshot(clip=clip, full_page=True))).convert("RGB")
    picture.quantize(256).save(PICTURES / f"{name}.png", optimize=True)


def follow(command, folder):
    """Run the tutorial's own line for this command."""
    pcamon(*re.search(rf"^pcamon ({command} .*)", TUTORIAL, re.MULTILINE)[1].split(), cwd=folder)


def reports(folder):
    with open_page((folder / "backtest-units" / "reactor.html").as_uri(), WIDTH) as page:
        save("control-chart", page, page.locator("#overview figure").nth(1))
        save("episode", page, page.locator("#episode-1"))


def open_trend(page):
    page.locator("#incidents").get_by_role("link", name="Trend").click()
    expect(page.locator("#charts figure").first).to_contain_text("expected")
    page.mouse.move(0, 0)


def incident(page):
    expect(page.locator("#incidents tbody tr")).to_have_count(2)
    save("incident", page, page.locator("#incidents"))
    open_trend(page)
    save("trend", page, *page.locator("#charts figure").all()[:3])
    button(page.locator("#incidents"), "Acknowledge").click()
    page.fill("dialog [name=by]", "ann")
    page.select_option("dialog [name=verdict]", "real")
    page.fill("dialog [name=reason]", "jacket fouled")
    save("acknowledge", page, page.locator("dialog"))
    button(page, "Confirm").click()
    expect(page.locator("#alarms")).to_contain_text("acknowledged by ann")
    save("acknowledged", page, page.locator("#incidents"))


def tutorial(folder):
    subprocess.run([sys.executable, "-m", "monitor.demo"], cwd=folder, check=True)
    follow("init", folder)
    edited = yaml.safe_load(re.search(r"```yaml\n(.*?)```", TUTORIAL, re.DOTALL)[1])
    (folder / "plant.yaml").write_text(
        yaml.safe_dump(yaml.safe_load((folder / "plant.yaml").read_text()) | edited)
    )
    follow("train", folder)
    follow("score", folder)
    reports(folder)
    live = LiveDaemon(folder, **edited)
    try:
        live.start()
        pcamon("replay", "later.csv", "--config", live.path, cwd=folder)
        live.wait_for_samples(len((folder / "later.csv").read_text().splitlines()) - 1)
        with open_page(live.url, WIDTH) as page:
            incident(page)
    finally:
        live.stop()


def demo():
    with subprocess.Popen([*PCAMON, "demo", "--seconds", "60"], stdout=subprocess.PIPE, text=True) as run:
        try:
            url = next(found[1] for line in run.stdout if (found := re.search(r"Status page: (\S+)", line)))
            with open_page(url, 1280) as page:
                expect(page.locator("#incidents tbody tr")).to_have_count(2)
                # So that the trend has some of the fault to show.
                page.wait_for_timeout(4000)
                open_trend(page)
                save("status-page", page, page.locator("header"), page.locator("#charts figure").first)
        finally:
            run.terminate()


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    with TemporaryDirectory() as temporary:
        tutorial(Path(temporary))
    demo()
