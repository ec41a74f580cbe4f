import shutil

import pytest

from testbed.support import ROOT


def open_to_all(folder):
    return {path.name for path in (folder, *folder.iterdir()) if path.stat().st_mode & 0o007}


@pytest.mark.parametrize("released", [False, True])
def test_the_state_folder_is_closed_to_other_users(daemon, tmp_path, released):
    folder = tmp_path / "state"
    if released:
        folder.mkdir()
        folder.chmod(0o755)
        shutil.copyfile(ROOT / "tests/stored/v1/journal.sqlite", folder / "journal.sqlite")
        (folder / "journal.sqlite").chmod(0o644)
    daemon().start(umask=0o022).api.shelve("reactor", "sensor", "ann", "1h")
    assert (folder / "journal.sqlite-wal").exists()
    assert open_to_all(folder) == set()


def test_in_a_folder_with_other_uses_only_the_journal_is_closed(daemon, tmp_path):
    tmp_path.chmod(0o755)
    daemon(state_dir=".").start(umask=0o022)
    assert {name for name in open_to_all(tmp_path) if "journal" in name or name == tmp_path.name} == {
        tmp_path.name
    }
