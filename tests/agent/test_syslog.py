"""Delivery to a real rsyslogd."""

import json
import shutil
import signal
import socket
from contextlib import closing

import pytest

from anrad.agent.config import Config
from anrad.agent.delivery import journal as journal_module
from anrad.agent.delivery.journal import Journal
from anrad.agent.delivery.records import notice
from anrad.model_format.errors import AnradError
from support.live import agent, alerts_in, records_in, wait_for, with_action
from support.rsyslog import Rsyslog, make_certificate


@pytest.fixture
def collector(request, tmp_path_factory):
    server = Rsyslog(tmp_path_factory.mktemp("rsyslog"), request.param)
    yield server
    server.stop()


def over(*schemes):
    return pytest.mark.parametrize("collector", schemes, indirect=True)


def opened(log, collector, **settings):
    settings = {"syslog": [collector.url], "syslog_ca": collector.certificate} | settings
    return closing(Journal(Config(alerts=str(log), **settings)))


def write(journal, count):
    for _ in range(count):
        journal.write(notice("test", "x" * 200))


def sequences(collector):
    return [json.loads(line["msg"])["event"]["sequence"] for line in collector.received()]


def wait_for_report(journal, log, action):
    return wait_for(lambda: journal.keep_up() or with_action(log, action), action)[0]


def wait_for_delivery(journal):
    forwarder = journal.forwarders[0]
    wait_for(
        lambda: journal.keep_up() or (forwarder.delivered == journal.sequence and forwarder.is_up)
    )


@over("udp", "tcp", "tls", "unix")
def test_every_record_arrives_and_a_hostile_name_forges_nothing(
    collector, puppet_model, puppet, log, tmp_path
):
    hostile = shutil.copy("/bin/true", tmp_path / 'x\n<10>1 - - anrad - - - forged"]\x1b[2J\udcffé')
    collector.start()
    sinks = "--alerts", log, "--syslog", collector.url, "--syslog-ca", collector.certificate
    with agent("run", puppet_model, "--pid", puppet.pid, *sinks) as process:
        puppet.stdin.write(b"spawn " + bytes(hostile))
        wait_for(lambda: alerts_in(log))
    wait_for(lambda: len(collector.received()) >= 3)
    started, alert, stopped = collector.received()
    assert (started["severity"], alert["severity"], alert["facility"]) == ("info", "crit", "daemon")
    assert "x\\n<10>1" in alerts_in(log)[0]["message"]
    assert "\x1b" not in process.said + log.read_text()
    if collector.url.startswith("unix"):
        assert alert["msg"].strip() == f"#2 {alerts_in(log)[0]['message']}"
    else:
        assert [json.loads(line["msg"]) for line in (started, alert, stopped)] == records_in(log)
        assert (alert["version"], alert["msgid"]) == ("1", "new-launch")
        assert alert["data"] == '[meta sequenceId="2"]'


@over("tcp", "tls")
def test_records_arrive_when_the_collector_returns_even_after_a_restart(collector, log):
    collector.start()
    with opened(log, collector, log_size=20_000) as journal:
        write(journal, 3)
        wait_for_delivery(journal)
        wait_for(lambda: len(collector.received()) == 3)
        collector.stop()
        write(journal, 100)
        assert "will be retried" in wait_for_report(journal, log, "sink-failed")["message"]
    with opened(log, collector, log_size=20_000) as journal:
        write(journal, 3)
        collector.start()
        wait_for_delivery(journal)
    wait_for(lambda: journal.sequence in sequences(collector))
    assert sorted(set(sequences(collector))) == list(range(1, journal.sequence + 1))


@over("tcp", "tls")
def test_a_clean_restart_sends_nothing_twice(collector, log):
    collector.start()
    for _ in range(2):
        with opened(log, collector) as journal:
            write(journal, 3)
    wait_for(lambda: 6 in sequences(collector))
    assert sequences(collector) == [1, 2, 3, 4, 5, 6]


@over("tcp", "tls")
def test_what_a_frozen_collector_had_acknowledged_is_sent_again_when_it_dies(collector, log):
    collector.start()
    with opened(log, collector) as journal:
        write(journal, 1)
        wait_for(collector.received)
        collector.process.send_signal(signal.SIGSTOP)
        write(journal, 5)
        wait_for_delivery(journal)
        collector.stop()
        collector.start()
        wait_for(lambda: set(sequences(collector)) >= set(range(1, 7)))


def test_a_collector_that_never_reads_holds_nothing_up(log):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with closing(Journal(Config(alerts=str(log), syslog=[url]))) as journal:
            write(journal, 20_000)
            assert len(records_in(log)) == 20_000
            assert journal.forwarders[0].delivered < 20_000


@over("tcp")
def test_records_that_are_gone_are_reported_by_number(collector, log, monkeypatch):
    monkeypatch.setattr(journal_module, "_RECORDS_IN_MEMORY", 10)
    with opened(log, collector, log_size=20_000, log_files=2) as journal:
        write(journal, 300)
        collector.start()
        gone = wait_for_report(journal, log, "undelivered")["anrad"]
        wait_for_delivery(journal)
    wait_for(lambda: journal.sequence in sequences(collector))
    assert gone["first"] == 1
    assert sequences(collector) == list(range(gone["last"] + 1, journal.sequence + 1))


@over("tls")
@pytest.mark.parametrize("flaw", ["unknown issuer", "another name"])
def test_nothing_is_sent_to_a_collector_whose_certificate_fails(collector, log, tmp_path, flaw):
    if flaw == "another name":
        trusted = make_certificate(collector.folder, "DNS:elsewhere.invalid")
    else:
        trusted = make_certificate(tmp_path / "other")
    collector.start()
    with opened(log, collector, syslog_ca=trusted) as journal:
        write(journal, 1)
        assert "certificate" in wait_for_report(journal, log, "sink-failed")["message"]
    assert collector.received() == []


@pytest.mark.parametrize(
    "url", ["127.0.0.1:514", "http://127.0.0.1", "tcp://", "udp://127.0.0.1:x"]
)
def test_a_bad_address_is_refused_at_the_start(url):
    with pytest.raises(AnradError, match="give local, unix"):
        Journal(Config(syslog=[url]))
