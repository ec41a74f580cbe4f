from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from monitor.errors import InputError
from monitor.storage.fault_library import editing_library, read_library
from testbed import plant
from testbed.known_faults import HIGH, NOTES, episode, rows, write_library


def test_an_episodes_own_rows_come_back(tmp_path):
    (fault,) = read_library(write_library(tmp_path / "known", HIGH)).faults
    assert (fault.name, fault.note) == (HIGH, NOTES[HIGH])
    assert np.array_equal(fault.episodes[0].values, rows(HIGH, 120, seed=10))
    assert np.array_equal(fault.episodes[0].times, plant.times(120))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[:-1], "checksum does not match"),
        (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "checksum does not match"),
        (lambda data: data[:6] + b"\x02" + data[7:], "upgrade pcamon"),
        (lambda data: b"PCAMON" + data[6:], "not a pcamon fault library"),
        (lambda data: b"", "not a pcamon fault library"),
    ],
)
def test_a_file_that_is_not_a_sound_library_is_refused_and_never_written_over(tmp_path, damage, words):
    path = write_library(tmp_path / "known", HIGH)
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(InputError, match=words):
        write_library(path, HIGH)
    assert path.read_bytes() == damaged


def test_editors_at_the_same_time_lose_nothing(tmp_path):
    values = rows(HIGH, 60, seed=1)

    def add(number):
        with editing_library(tmp_path / "known", create=True) as library:
            library.add(f"fault {number}", episode(values + number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert len(read_library(tmp_path / "known").faults) == 12
    assert [path.name for path in tmp_path.iterdir()] == ["known"]
