"""What would make a report hard to read: on a desk, on a phone, and on A4."""

import html
import re
import subprocess
from collections import Counter

from testbed.support import program

_DESK, _PHONE, _A4_WITHIN_MARGINS = 1280, 390, 718
_MIN_PIXELS, _MIN_POINTS = 9, 6.5
_FAULTS = """least => {
  const faults = [], box = it => it.getBoundingClientRect();
  const shown = (selector, within = document) =>
    [...within.querySelectorAll(selector)].filter(it => box(it).width);
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page is too wide");
  for (const cell of shown("td, th"))
    if (cell.scrollWidth > cell.clientWidth + 1 || box(cell).right > box(cell.closest("figure")).right + 1)
      faults.push(`clipped cell: ${cell.textContent}`);
  for (const chart of shown("[aria-label]"))
    if (shown("svg", chart).length != 1 || box(chart).height < 100)
      faults.push(`no chart: ${chart.ariaLabel}`);
  for (const svg of shown("svg")) {
    const texts = shown("text", svg), frame = box(svg), scale = frame.width / svg.viewBox.baseVal.width;
    texts.forEach((text, at) => {
      const a = box(text), name = text.textContent;
      if (parseFloat(getComputedStyle(text).fontSize) * scale < least) faults.push(`tiny text: ${name}`);
      if (a.left < frame.left - 1 || a.right > frame.right + 1 || a.top < frame.top - 1)
        faults.push(`clipped text: ${name}`);
      for (const other of texts.slice(0, at)) {
        const b = box(other);
        const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
        const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
        if (across > 1 && down > 2 * scale) faults.push(`overlap: ${name} and ${other.textContent}`);
      }
    });
  }
  for (const link of document.querySelectorAll("a")) {
    const target = link.getAttribute("href") ?? link.getAttribute("xlink:href");
    if ((target[0] == "#" && !document.getElementById(target.slice(1))) || link.hasAttribute("target"))
      faults.push(`link: ${target}`);
  }
  return faults;
}"""


def layout_faults(page, pdf):
    """Also prints the open page to the path `pdf`."""
    faults = []
    for media, width in [("screen", _DESK), ("screen", _PHONE), ("print", _A4_WITHIN_MARGINS)]:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        faults += [f"at {width} px, {fault}" for fault in page.evaluate(_FAULTS, _MIN_PIXELS)]
    page.pdf(path=pdf, format="A4")
    printed = subprocess.check_output([program("pdftotext"), "-bbox", pdf, "-"], text=True)
    words = re.findall(r'<word xMin="(\S+)" yMin="(\S+)" xMax="(\S+)" yMax="(\S+)">(.*?)</word>', printed)
    for left, top, right, bottom, word in words:
        # A word may stand on its side.
        if max(float(bottom) - float(top), float(right) - float(left)) < _MIN_POINTS:
            faults.append(f"on paper, tiny text: {word}")
    numbers = Counter(filter(None, page.locator("td.n").all_text_contents()))
    lost = numbers - Counter(html.unescape(word[-1]) for word in words)
    return faults + [f"on paper, a lost cell: {number}" for number in lost]
