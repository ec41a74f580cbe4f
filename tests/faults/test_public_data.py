import pytest

from testbed import recognition


@pytest.mark.parametrize("protocol", [it for it in recognition.PROTOCOLS if it is not recognition.skab])
def test_known_faults_meet_their_targets(data, protocol):
    figures = protocol()
    assert figures
    for name, value in figures.items():
        least, most = recognition.TARGETS[name]
        assert least is None or value >= least, name
        assert most is None or value <= most, name
