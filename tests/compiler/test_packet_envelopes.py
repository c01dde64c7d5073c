"""What the admin of an office network gets from a model of its packets."""

import re

import pytest

from anrad.compiler.episode import Trust
from anrad.compiler.updating import earlier_of, update
from anrad.feeds.stored import StoredFeed
from anrad.model_format.storage import load, save
from support.commands import replay, run
from support.office import (
    ADMIN,
    DATABASE,
    DESKS,
    FILES,
    WEB,
    connection,
    outside,
    ping,
    working_hours,
)
from support.wires import tcp, write_capture

START, LATER = 1_800_000_000, 1_800_060_000
DESK, STRANGER = DESKS[0], "203.0.113.9"


def logins(count, served):
    return [p for n in range(count) for p in connection(LATER + n, ADMIN, WEB, 22, 900, served)]


INTRUSIONS = {
    "a slow scan": (
        [(LATER + 5 * n, tcp(DESK, FILES, (50000, n), 2)) for n in range(1, 60)],
        rf"{DESK} tried \d+ ports of {FILES} in vain within ten minutes",
    ),
    "a sweep": (
        [(LATER + n, tcp(DESK, f"10.1.2.{n}", (50000, 445), 2)) for n in range(1, 250)],
        rf"{DESK} tried tcp 445 on \d+ hosts in vain",
    ),
    "a sweep by ping": (
        [(LATER + n, ping(STRANGER, f"10.1.2.{n}")) for n in range(1, 99)],
        rf"{STRANGER} tried icmp on \d+ hosts in vain",
    ),
    "a flood from forged addresses": (
        [(LATER + n / 99, tcp(outside(n), WEB, (2000, 443), 2)) for n in range(999)],
        rf"tcp 443 on {WEB} had \d+ clients in a minute",
    ),
    "many logins": (logins(30, 50_000), rf"{ADMIN} opened \d+ connections to ssh \(tcp 22\)"),
    "failed logins": (logins(3, 2000), r"end early, with 2000 bytes from the server"),
    "a desk logs in to another": (
        connection(LATER, DESK, DESKS[1], 3389),
        rf"{DESK} never used RDP \(tcp 3389\) on {DESKS[1]} in \d+ min of training traffic",
    ),
    "a back door": (connection(LATER, STRANGER, WEB, 8081), f"{WEB} never offered tcp 8081"),
    "a server calls out": (connection(LATER, WEB, STRANGER, 443), f"{WEB} never used tcp 443"),
    "a new client": (
        connection(LATER, STRANGER, DATABASE, 5432),
        f"{DATABASE} never served tcp 5432 to {STRANGER}",
    ),
    "an upload": (
        connection(LATER, DESK, outside(1), 443, sent=15_000_000, seconds=50),
        rf"{DESK} sent \d+ MB to tcp 443",
    ),
}


@pytest.fixture(scope="module")
def office_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    training = write_capture(folder / "a.pcap", working_hours(START, 7200, 0))
    run("anrad-compile", training, "-o", folder / "model")
    return folder / "model"


def test_new_sites_visitors_peers_and_passing_ports_raise_nothing(office_model, tmp_path):
    path = write_capture(tmp_path / "a", working_hours(LATER, 3600, 1))
    assert replay(office_model, path) == ([], [])


@pytest.mark.parametrize("intrusion", INTRUSIONS)
def test_an_intrusion_raises_one_alert_that_says_what_happened(office_model, tmp_path, intrusion):
    packets, reason = INTRUSIONS[intrusion]
    alerts, _ = replay(office_model, write_capture(tmp_path / "a", packets))
    (message,) = (alert["message"] for alert in alerts if alert["message"].startswith("medium"))
    assert re.search(reason, message)


def test_an_update_makes_a_new_service_known(office_model, tmp_path):
    path = write_capture(tmp_path / "a", INTRUSIONS["a back door"][0])
    run("anrad-compile", path, "--update", office_model, "-o", tmp_path / "m")
    assert not replay(tmp_path / "m", path)[0]


def test_an_unattended_update_learns_new_sites_but_no_back_door(office_model, tmp_path):
    door = INTRUSIONS["a back door"][0]
    path, old = (
        write_capture(tmp_path / "a", working_hours(LATER, 600, 2) + door),
        load(office_model),
    )
    feed = StoredFeed.for_model([str(path)], old.model, None, print)
    save(new := update(earlier_of(old, office_model, Trust.UNATTENDED), feed), tmp_path / "m")
    before, after = (
        {e.rule.name: len(e.cells.keys) for e in stored.model.sections["envelope"].envelopes}
        for stored in (old, new)
    )
    assert after["service's clients"] > before["service's clients"] + 100
    (alert,), _ = replay(tmp_path / "m", write_capture(tmp_path / "b", door))
    assert "never offered" in alert["message"]
