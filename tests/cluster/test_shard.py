import pytest

from monitor.cluster.shard import Shard
from monitor.errors import InputError


@pytest.mark.parametrize("text", ["2/2", "0/0", "1", "-1/2", "one/two"])
def test_shard_is_refused(text):
    with pytest.raises(InputError, match="from 0 to N-1"):
        Shard.parse(text)


def test_shard_of_a_unit_never_changes():
    # `printf reactor | sha256sum` begins with these digits.
    assert Shard(0x0FDF674DCD7E8566 % 1000, 1000).owns("reactor")
