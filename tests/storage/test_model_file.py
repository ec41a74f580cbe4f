"""Model files: whole, damaged and newer."""

import hashlib
import random

import numpy as np
import pytest

import monitor
from monitor.errors import ModelError
from monitor.storage.atomic import atomic_write
from testbed import plant
from testbed.damage import damaged
from testbed.support import pcamon

HEADER = 40


@pytest.fixture
def saved(tmp_path):
    plant.trained().save(tmp_path / "reactor.model")
    return tmp_path / "reactor.model"


def test_a_saved_model_scores_the_same_and_keeps_its_id(saved):
    rows, loaded = plant.shift((50, {})), monitor.load_model(saved)
    np.testing.assert_allclose(loaded.score(rows).q, plant.trained().score(rows).q, rtol=1e-10)
    assert loaded.id == plant.trained().id


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "not a pcamon model"),
        (lambda data: b"time,a,b\n" * 20, "not a pcamon model"),
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "damaged"),
        (lambda data: data[:6] + b"\x63\x00" + data[8:], "newer"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(saved, change, cause):
    saved.write_bytes(change(saved.read_bytes()))
    assert cause in pcamon("inspect", saved, status=2).stderr


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("method", ["classic", "dynamic"])
def test_damage_under_a_matching_checksum_is_refused_or_still_scores(saved, method):
    plant.trained(method).save(saved)
    whole, chance, rows = saved.read_bytes(), random.Random(1), plant.shift((5, {}))
    refused = 0
    for _ in range(600):
        body = damaged(whole[HEADER:], chance)
        saved.write_bytes(whole[:8] + hashlib.sha256(body).digest() + body)
        try:
            assert len(monitor.load_model(saved).score(rows)) == 5
        except monitor.InputError as error:
            refused += isinstance(error, ModelError)
    assert refused > 300


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(saved):
    def write_half():
        with atomic_write(saved) as file:
            file.write(b"half")
            raise OSError("disk full")

    before = saved.read_bytes()
    with pytest.raises(OSError, match="disk full"):
        write_half()
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])
