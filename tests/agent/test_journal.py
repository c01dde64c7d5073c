import subprocess
from contextlib import closing, suppress

import pytest

from anrad.agent.config import Config
from anrad.agent.delivery import journal as journal_module
from anrad.agent.delivery.alert_log import log_files
from anrad.agent.delivery.journal import Journal
from anrad.agent.delivery.records import notice
from support.live import records_in, with_action


def opened(log, **settings):
    return closing(Journal(Config(alerts=str(log), **settings)))


def write(journal, count):
    for _ in range(count):
        journal.write(notice("test", "x" * 200))


def sequences(log):
    parts = reversed(log_files(str(log)))
    return [record["event"]["sequence"] for part in parts for record in records_in(part)]


def test_sequence_numbers_go_on_through_rotations_and_restarts(log):
    for _ in range(4):
        with opened(log, log_size=5000, log_files=3) as journal:
            write(journal, 25)
    numbers = sequences(log)
    assert numbers == list(range(numbers[0], 101))
    assert numbers[0] > 1
    sizes_and_modes = [
        (p.stat().st_size <= 5000, p.stat().st_mode & 0o777) for p in log.parent.iterdir()
    ]
    assert sizes_and_modes == [(True, 0o600)] * 4


def test_a_log_that_someone_else_moves_is_started_again(log):
    with opened(log) as journal:
        write(journal, 2)
        log.rename(f"{log}.1")
        write(journal, 1)
    assert (len(records_in(log)), sequences(log)) == (1, [1, 2, 3])


def test_a_line_torn_by_a_crash_does_not_spoil_the_next(log):
    with opened(log) as journal:
        write(journal, 2)
    log.write_bytes(log.read_bytes()[:-30])
    with opened(log) as journal:
        write(journal, 1)
    assert b'"sequence": 3}' in log.read_bytes().splitlines()[2]


def test_two_agents_cannot_share_a_log(log):
    with opened(log), pytest.raises(OSError, match="another agent"):
        opened(log)


@pytest.fixture
def small_disk(as_root, tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize("while_full", [30, 100])
def test_a_full_disk_is_survived_and_reported(small_disk, log, monkeypatch, capsys, while_full):
    monkeypatch.setattr(journal_module, "_RECORDS_IN_MEMORY", 50)
    with opened(log) as journal:
        write(journal, 1)
        with suppress(OSError):
            (small_disk / "filler").write_bytes(bytes(1 << 20))
        write(journal, while_full)
        journal.keep_up()
        assert "No space left on device" in capsys.readouterr().err
        (small_disk / "filler").unlink()
        journal.keep_up()
    gaps = [
        range(r["anrad"]["first"], r["anrad"]["last"] + 1)
        for r in with_action(log, "records-unlogged")
    ]
    assert len(gaps) == (while_full > 50)
    assert sorted(sequences(log) + [n for gap in gaps for n in gap]) == list(
        range(1, journal.sequence + 1)
    )
    assert with_action(log, "log-restored")


def test_what_cannot_be_logged_at_the_end_goes_to_standard_error(small_disk, log, capsys):
    with opened(log) as journal:
        with suppress(OSError):
            (small_disk / "filler").write_bytes(bytes(1 << 20))
        journal.write(notice("test", "last words"))
    assert '"message": "last words"' in capsys.readouterr().err
