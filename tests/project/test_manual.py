"""The Python names that the manual shows are public, so each must go on working."""

import ast
import inspect
import pkgutil
import re
from contextlib import suppress

import numpy as np
import pytest

from testbed import plant
from testbed.support import ROOT

PAGES = {path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
EXAMPLES = {
    f"{page}:{number}": ast.parse(code)
    for page, text in PAGES.items()
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE), 1)
}


def imports(example):
    """The full name of each thing that an example takes from the package."""
    return {
        alias.asname or alias.name: f"{node.module}.{alias.name}"
        for node in ast.walk(example)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("monitor")
        for alias in node.names
    }


DOTTED = {name for text in PAGES.values() for name in re.findall(r"(?<![\w./-])monitor(?:\.\w+)+", text)}
NAMES = DOTTED | {name for example in EXAMPLES.values() for name in imports(example).values()}


def test_the_manual_still_shows_the_released_modules():
    modules = ["tables", "analysis", "soft_sensors.fitting", "storage.model_file", "client", "demo.reactor"]
    assert {f"monitor.{module}" for module in modules} <= NAMES


@pytest.mark.parametrize("name", sorted(NAMES))
def test_a_name_in_the_manual_imports(name):
    assert pkgutil.resolve_name(name) is not None


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_calls_in_an_example_fit_their_signatures(example):
    full_names = imports(EXAMPLES[example])
    for call in (node for node in ast.walk(EXAMPLES[example]) if isinstance(node, ast.Call)):
        written = ast.unparse(call.func)
        if (name := full_names.get(written, written)) in NAMES:
            keywords = dict.fromkeys(keyword.arg for keyword in call.keywords)
            inspect.signature(pkgutil.resolve_name(name)).bind(*call.args, **keywords)


OFFLINE = {place: code for place, code in EXAMPLES.items() if "monitor.client" not in ast.unparse(code)}


@pytest.mark.parametrize("page", sorted({place.partition(":")[0] for place in OFFLINE}))
def test_the_examples_that_need_no_daemon_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = plant.shift((400, {}))
    for name in ("history.csv", "today.csv", "cities.csv", "export.csv"):
        plant.write(tmp_path / name, rows, Kappa=rows[:, -1] + np.roll(rows[:, 0], 2))
    names = {}
    for place, example in OFFLINE.items():
        if place.startswith(f"{page}:"):
            exec(compile(example, place, "exec"), names)


def test_the_examples_that_need_a_daemon_run(daemon):
    live, printed = daemon().start(), []
    rows = plant.shift((20, {}), (20, plant.FAULT))
    live.send(*(plant.sample(row, at - 40) | {"seq": at} for at, row in enumerate(rows)))
    live.wait_for_samples(40)
    addresses = {"tcp://127.0.0.1:5555": live.input, "tcp://127.0.0.1:5556": live.output}
    addresses["http://127.0.0.1:9464"] = live.url

    def print_and_interrupt(*values):
        printed.extend(values)
        raise KeyboardInterrupt

    for place in sorted(EXAMPLES.keys() - OFFLINE.keys()):
        code = re.sub(r"\w+://[^'/]+", lambda found: addresses[found[0]], ast.unparse(EXAMPLES[place]))
        with suppress(KeyboardInterrupt):
            exec(compile(code, place, "exec"), {"print": print_and_interrupt})
    live.wait_for_samples(43)
    assert printed[1:4] == ["reactor", "process", "raised"]


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken
