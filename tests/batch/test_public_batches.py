from functools import partial

import pytest

from testbed import batches

PROTOCOLS = {
    it.__name__: partial(it, batches.Pcamon) for it in batches.PROTOCOLS if it is not batches.dryer_biases
}


@pytest.mark.parametrize("protocol", [*PROTOCOLS, "branching"])
def test_the_default_meets_its_targets(data, protocol):
    figures = PROTOCOLS.get(protocol, batches.branching)()
    assert figures
    assert {name: value for name, value in figures.items() if not batches.meets_target(name, value)} == {}
