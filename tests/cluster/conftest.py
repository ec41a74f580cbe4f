from contextlib import ExitStack

import pytest

from testbed.fleet import Fleet


@pytest.fixture
def make_fleet(tmp_path):
    with ExitStack() as closing:
        yield lambda *arguments, **options: closing.enter_context(Fleet(tmp_path, *arguments, **options))


@pytest.fixture
def fleet(make_fleet):
    return make_fleet()
