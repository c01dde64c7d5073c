"""One model for many hosts, through the installed commands. See docs/fleets.md."""

import os
import shutil

import pytest

from anrad.model_format.storage import load
from support.calls import process_batch, write_recording
from support.commands import attempt, refusal, replay, run
from support.data import service_calls
from support.effects import alerts_of
from support.hosts import NAMES, WEB, Host

OTHER_FILE = "4100:sha256:bb"


def intrusion(host, at=200):
    return [
        host.process("write /srv/pages/up.php", "read /etc/shadow", "run /bin/sh", at=at),
        host.process("connect 198.51.100.7:4444", at=at + 100, program="/bin/sh", started_by=WEB),
    ]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """The recordings overlap in time, and many hosts have the same pids."""
    folder = tmp_path_factory.mktemp("hosts")
    for number, host in enumerate(map(Host, NAMES)):
        details = {"binary": OTHER_FILE} if host.name == "web-07" else {}
        work = host.work(7 * number, **details)
        host.record(folder / "recordings", work + intrusion(host) * (host.name == "iris"))
    said = run("anrad-compile", folder / "recordings", "-o", folder / "model").stderr
    (folder / "said").write_text(said)
    return folder


def messages(model, host, batches, folder):
    return [alert["message"] for alert in replay(model, host.record(folder, batches))[0]]


def listed(said):
    return [line for line in said.splitlines() if line.startswith(("  ", "warning: only"))]


def changed(old, new):
    done = attempt("anrad", "diff", old, new)
    assert done.returncode == 1, done.stderr
    return [line for line in done.stdout.splitlines() if line.startswith(("+ ", "- "))]


@pytest.mark.parametrize("name", ["poseidon", "web-107", "birch.example.net", "log"])
def test_a_twenty_first_host_raises_nothing(fleet, name, tmp_path):
    host = Host(name)
    assert messages(fleet / "model", host, host.work(86_400), tmp_path) == []


def test_a_live_stream_goes_by_the_local_name(fleet):
    own, other = (f"read /etc/ssl/private/{name}.key" for name in (os.uname().nodename, "zeus"))
    model = load(fleet / "model")
    assert not alerts_of(model, own)
    assert alerts_of(model, other)


def test_only_the_odd_hosts_are_named(fleet):
    assert listed((fleet / "said").read_text()) == [
        "warning: only iris did this, which may be an intrusion and is not learned:",
        f"  {WEB} read /etc/shadow",
        f"  {WEB} started /bin/sh",
        "  /bin/sh connected to 198.51.100.7:4444",
        f"  {WEB} wrote /srv/pages/up.php",
        "warning: only web-07 did this, which may be an intrusion and is not learned:",
        f"  {WEB} ran from another file ({OTHER_FILE})",
    ]


def test_what_the_odd_hosts_did_still_alerts_on_another(fleet, tmp_path):
    host = Host("poseidon")
    deeds = ["read /etc/ssl/private/hermes.key", "connect 10.0.0.3:6379", "write /run/shop/a.sh"]
    batches = [host.process(deed, at=9000 * n) for n, deed in enumerate(deeds, 1)]
    batches += [*intrusion(host, 40_000), host.process(at=50_000, binary=OTHER_FILE)]
    told = "\n".join(messages(fleet / "model", host, batches, tmp_path))
    for words in "up.php", "/etc/shadow", "started /bin/sh", ":4444", "has been replaced":
        assert words in told
    assert all(deed.split()[1] in told for deed in deeds)


def test_a_trusted_host_is_learned_and_the_same_input_gives_the_same_bytes(fleet, tmp_path):
    command = "anrad-compile", fleet / "recordings", "-o", tmp_path / "model"
    assert "iris" not in run(*command, "--trust", "iris").stderr
    assert f"+ {WEB} starts /bin/sh" in changed(fleet / "model", tmp_path / "model")
    assert "no recording is of it" in refusal(*command, "--trust", "irsi")
    run(*command)
    assert (tmp_path / "model").read_bytes() == (fleet / "model").read_bytes()


def test_three_hosts_fit_a_fourth_and_none_of_them_stands_out(tmp_path):
    for host in map(Host, NAMES[:3]):
        host.record(tmp_path / "in", host.work() + intrusion(host) * (host.name == "zeus"))
    assert listed(run("anrad-compile", tmp_path / "in", "-o", tmp_path / "m").stderr) == []
    host = Host("poseidon")
    assert messages(tmp_path / "m", host, host.work(9000), tmp_path) == []


def test_a_host_called_like_its_service_fits_others_by_itself(tmp_path):
    def work(host):
        deeds = "write /var/log/shop/access", f"read /etc/ssl/private/{host.name}.key"
        return [host.process(*deeds, at=60 * minute) for minute in range(30)]

    first, second = Host("shop"), Host("zeus")
    run("anrad-compile", first.record(tmp_path, work(first)), "-o", tmp_path / "m")
    assert messages(tmp_path / "m", second, work(second), tmp_path) == []


def test_launches_and_files_that_differ_on_every_host_are_not_listed(tmp_path):
    for number, host in enumerate(map(Host, NAMES[:6])):
        job = host.process(program=f"/builds/job{number}", binary="", started_by=WEB, at=number)
        host.record(tmp_path / "in", [*host.work(binary=f"{number}:sha256:aa"), job])
    assert listed(run("anrad-compile", tmp_path / "in", "-o", tmp_path / "m").stderr) == []


def test_an_update_from_many_hosts_leaves_out_what_one_did(fleet, tmp_path):
    for host in map(Host, NAMES[:6]):
        more = ["write /var/cache/shop/index", *["read /srv/ledger"] * (host.name == "hera")]
        host.record(tmp_path / "in", [*host.work(9000), host.process(*more, at=9900)])
    options = "--update", fleet / "model", "-o", tmp_path / "m"
    said = run("anrad-compile", tmp_path / "in", *options).stderr
    assert listed(said)[1:] == [f"  {WEB} read /srv/ledger"]
    assert changed(fleet / "model", tmp_path / "m") == [f"+ {WEB} may write /var/cache/shop/index"]


def audit(host, at=9000, **details):
    return host.process(f"write /var/audit/{host.name}/trail", at=at, **details)


@pytest.mark.parametrize("given", ["folder", "evidence"])
def test_an_alert_accepted_on_the_training_box_stops_on_another_host(fleet, given, tmp_path):
    host, old, new = Host("hermes"), fleet / "model", tmp_path / "new"
    # Its file has been replaced, and the alerting process goes on to read a secret.
    alerting = audit(host, binary=OTHER_FILE)
    secret = alerting.effects[0]._replace(frame=150, action="read", object="/etc/shadow")
    alerting = alerting._replace(effects=[*alerting.effects, secret])
    copy = host.watch(old, tmp_path, [host.process(binary=OTHER_FILE), alerting])
    if given == "evidence":
        alone = shutil.copy(copy / "alerts.jsonl.evidence/2.rec", tmp_path / "hermes.rec")
        shutil.rmtree(copy)
        assert "wrote /var/audit" in run("anrad", "evidence", alone, "--model", old).stdout
        done = run("anrad", "accept", alone, "--model", old, "-o", new)
        assert "would still alert: 1 x /usr/bin/shop: read /etc/shadow" in done.stderr
    else:
        run("anrad", "accept", copy, 2, "--model", old, "-o", new)
    assert changed(old, new) == [
        f"+ {WEB} may write /var/audit/hermes/trail",
        f"+ {WEB} may write /var/audit/{{host}}/trail",
    ]
    other = Host("birch.example.net")
    assert len(messages(old, other, [audit(other)], tmp_path / "before")) == 1
    assert messages(new, other, [*other.work(), audit(other)], tmp_path / "after") == []


def test_evidence_of_two_hosts_is_accepted_at_once(fleet, tmp_path):
    old, new, files = fleet / "model", tmp_path / "new", []
    for host, deed in (Host("zeus"), "read /srv/ledger"), (Host("hera"), "connect 10.9.9.9:25"):
        copy = host.watch(old, tmp_path, [host.process(deed)])
        files.append(copy / "alerts.jsonl.evidence/1.rec")
    run("anrad", "accept", *files, "--model", old, "-o", new)
    rules = [f"{WEB} may connect 10.9.9.9:25", f"{WEB} may read /srv/ledger"]
    assert changed(old, new) == [f"+ {rule}" for rule in rules]
    assert changed(new, old) == [f"- {rule}" for rule in rules]
    assert "give --model" in refusal("anrad", "accept", files[0])
    plain = fleet / "recordings/zeus.rec"
    assert "does not tell its alert" in refusal("anrad", "accept", plain, "--model", old)
    assert "holds 0 logs" in refusal("anrad", "accept", fleet, 1, "--model", old)


def test_accepting_takes_the_hosts_sensitive_files_from_their_configuration(fleet, tmp_path):
    host, old, new = Host("zeus"), fleet / "model", tmp_path / "new"
    (config := tmp_path / "shop.toml").write_text('sensitive = ["/srv/pages/admin.html"]')
    batches = [host.process("read /srv/pages/admin.html")]
    copy = host.watch(old, tmp_path, batches, sensitive=["/srv/pages/admin.html"])
    run("anrad", "accept", copy, 1, "--model", old, "--config", config, "-o", new)
    assert changed(old, new) == [f"+ {WEB} may read /srv/pages/admin.html"]


def test_diff_lists_everything_as_text_and_exits_as_diff_does(fleet, tmp_path):
    names = [f"/bin/tool{number}" for number in range(50)] + ["/bin/a\n+ forged\x1b[2J"]
    batches = [process_batch(service_calls(9), name, started_by=WEB) for name in names]
    old, new = fleet / "model", tmp_path / "new"
    run("anrad-compile", write_recording(tmp_path / "r", batches), "--update", old, "-o", new)
    launches = [line for line in changed(old, new) if " starts " in line]
    assert len(launches) == 51
    assert launches[0] == f"+ {WEB} starts /bin/a\\n+ forged\\x1b[2J"
    assert run("anrad", "diff", old, old).stdout == ""
    for bad in tmp_path / "r", tmp_path / "absent":
        done = attempt("anrad", "diff", old, bad)
        assert (done.returncode, done.stdout) == (2, "")
        assert done.stderr.startswith(f"anrad: {bad}: ")
