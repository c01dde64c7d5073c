"""What a profile takes for normal, and what it does not."""

import errno
import random
import string
import uuid

import pytest

from anrad.compiler.episode import Trust
from anrad.compiler.updating import earlier_of, update
from anrad.model_format.effects import Effect
from anrad.model_format.frames import frames_at
from anrad.model_format.objects import Excuse, Policy
from anrad.model_format.storage import load, save
from anrad.runtime_c.scorer import Scorer
from support.calls import NOON, process_batch
from support.commands import run
from support.effects import WORK, alerts_of, doing, learned

RANDOM = random.Random(1)
WORDS = [a + b for a in ("sun", "owl", "ivy", "sky", "fox", "gum") for b in string.ascii_lowercase]


def letters(count, alphabet=string.ascii_letters + string.digits):
    return "".join(RANDOM.choices(alphabet, k=count))


def hexadecimal(count):
    return letters(count, "0123456789abcdef")


# Each gives a new name of its kind.
CHANGING = {
    "upload": lambda: f"write /var/www/uploads/{letters(7, string.ascii_lowercase)}.jpg",
    "session": lambda: f"write /var/lib/php/sess_{letters(26, string.digits + 'abcdefghijkl')}",
    "temporary file": lambda: f"create /tmp/php{letters(6)}",
    "dated log": lambda: (
        f"write /var/log/app/2027/{RANDOM.randint(1, 12):02}/app-{letters(2, '012')}.log"
    ),
    "cache": lambda: f"write /var/cache/app/{hexadecimal(1)}/{hexadecimal(2)}/{hexadecimal(32)}",
    "uuid": lambda: f"write /var/spool/app/{uuid.UUID(int=RANDOM.getrandbits(128))}/job.json",
    "user's folder": lambda: f"read /srv/users/{letters(5, string.ascii_lowercase)}/avatar.png",
    "tree": lambda: f"read /data/{'/'.join(RANDOM.sample(WORDS, RANDOM.randint(2, 5)))}/notes.txt",
    "process": lambda: f"read /proc/{RANDOM.randint(2, 99999)}/cmdline",
    "passing port": lambda: f"connect 10.0.0.9:{RANDOM.randint(32768, 60999)}",
    "many addresses": lambda: f"connect 93.{RANDOM.randint(1, 250)}.{RANDOM.randint(1, 250)}.7:443",
    "user": lambda: Effect(0, "setuid", f"user {RANDOM.randint(1000, 2000)}"),
}
STEADY = [
    "read /var/www/html/index.php",
    "read /etc/passwd",
    "read /etc/app.conf",
    "write /var/log/app/access.log",
    "connect 10.0.0.5:5432",
    "connect /run/app/db.sock",
    "listen 10.0.0.2:80",
    "run /bin/gzip",
]
AT_START = ["read /opt/app/settings.json", "read /etc/ssl/private/site1.key"]


@pytest.fixture(scope="module")
def web():
    return learned(lambda n: [*STEADY, *AT_START * (n == 0), *(new() for new in CHANGING.values())])


@pytest.mark.parametrize("kind", CHANGING)
def test_new_names_of_a_kind_that_kept_changing_are_normal(web, kind):
    assert not alerts_of(web, *(CHANGING[kind]() for _ in range(300)))


@pytest.mark.parametrize(
    "deed",
    [
        *STEADY,
        *AT_START,
        "read /var/www/html/about.php",
        "write /var/log/app/access.log.1",
        "write /var/log/app/error.log-20270105",
        "read /var/www/uploads/new.jpg",
        "delete /var/www/uploads/old.jpg",
        "create /var/cache/app/f/",
        "read /usr/lib/x86_64-linux-gnu/libnss_dns.so.2",
        "connect /var/run/app/db.sock",
        "listen 10.0.7.7:80",
        "write /dev/null",
        Effect(0, "read", "/var/www/html/.env", error=errno.ENOENT),
        Effect(0, "run", "/usr/local/bin/gzip", error=errno.ENOENT),
    ],
    ids=str,
)
def test_ordinary_change_is_normal(web, deed):
    assert not alerts_of(web, deed)


@pytest.mark.parametrize(
    ("deed", "severity", "words"),
    [
        (
            "write /var/www/html/a.php",
            "high",
            "wrote /var/www/html/a.php; in training it wrote only below /var/www/uploads, /var/",
        ),
        ("write /var/www/uploads/a.php", "high", "in training it wrote only *.jpg there"),
        ("write /var/lib/php/sess.php", "high", "wrote /var/lib/php/sess.php"),
        ("write /tmp/x", "high", "wrote /tmp/x"),
        ("read /var/www/html/backup.sql", "medium", "in training it read only *.php there"),
        ("read /var/www/private.php", "medium", "read /var/www/private.php"),
        ("read /opt/app/other.json", "medium", "only settings.json there"),
        ("read /etc/other.conf", "medium", "read /etc/other.conf"),
        ("read /etc/shadow", "high", "/etc/shadow is sensitive"),
        ("read /etc/ssl/private/site2.key", "high", "is sensitive"),
        ("read /data/sunb/.ssh/id_rsa", "high", "is sensitive"),
        ("read /proc/812/environ", "high", "is sensitive"),
        ("write /etc/passwd", "high", "is sensitive"),
        ("write /etc/cron.d/job", "high", "is sensitive"),
        ("connect /var/run/docker.sock", "high", "is sensitive"),
        ("delete /var/log/app/access.log", "medium", "in training it deleted nothing"),
        ("make runnable /var/www/uploads/a.jpg", "high", "it never did in training"),
        (
            "connect 10.0.0.5:22",
            "high",
            "connected to 10.0.0.5:22; in training it connected to only",
        ),
        ("connect 10.0.0.6:5432", "high", "10.0.0.5:5432"),
        ("connect 10.0.0.9:4444", "high", "10.0.0.9:32768+"),
        ("connect 93.1.1.7:4444", "high", "public:443"),
        ("connect 10.0.0.5:443", "high", "connected to 10.0.0.5:443"),
        ("listen 0.0.0.0:80", "high", "listened on 0.0.0.0:80"),
        (Effect(0, "setuid", "user root"), "high", "became user root"),
        (
            Effect(0, "link", "/var/www/uploads/a.jpg", "/home/ann/cv.jpg"),
            "high",
            "to /home/ann/cv.jpg",
        ),
        (Effect(0, "read", "/home/ann/cv.pdf", error=errno.EACCES), "medium", "tried to read"),
        (Effect(0, "read", "/root/.ssh/id_rsa", error=errno.ENOENT), "high", "no such file"),
        (Effect(0, "run", "/bin/nc", error=errno.ENOENT), "medium", "tried to run /bin/nc"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_new_place_kind_or_port_alerts_and_says_why(web, deed, severity, words):
    (alert,) = alerts_of(web, deed)
    assert (alert.detector, alert.severity) == ("effects", severity)
    assert words in alert.reasons[0].text


def test_a_few_runs_show_that_a_temporary_folder_has_any_name():
    def job(_):
        folder = f"/tmp/tmp.{letters(10)}"
        return [f"create {folder}/", f"write {folder}/sums", f"delete {folder}/sums"]

    model = learned(job, minutes=2)
    assert not alerts_of(model, *(deed for n in range(100) for deed in job(n)))
    assert alerts_of(model, "write /tmp/elsewhere/sums")


@pytest.mark.parametrize("users", [WORDS[:10], [f"user{n}" for n in range(10)]])
def test_several_folders_that_are_used_alike_admit_another(users):
    model = learned(lambda _: [f"write /var/mail/{user}/new/1.eml" for user in users])
    assert not alerts_of(model, "write /var/mail/newcomer/new/2.eml")
    assert alerts_of(model, "write /var/mail/newcomer/.forward")
    few = learned(lambda _: [f"write /var/mail/{user}/new/1.eml" for user in users[:3]])
    assert alerts_of(few, "write /var/mail/newcomer/new/2.eml")


def test_masked_sessions_may_be_cleared_away():
    model = learned(lambda _: ["write /var/lib/php/sess_***"])
    assert not alerts_of(model, "write /var/lib/php/sess_***", "delete /var/lib/php/sess_***")


def test_a_name_in_training_is_no_wildcard():
    model = learned(lambda _: ["write /srv/*.php", "write /srv/**/*"])
    assert len(alerts_of(model, "write /srv/a.php", "write /srv/a/b")) == 2


def test_the_model_keeps_no_users_names_and_is_private(web, tmp_path):
    save(web, tmp_path / "model")
    assert (tmp_path / "model").stat().st_mode & 0o027 == 0
    rules = load(tmp_path / "model").model.sections["effects"].profiles[0].rules
    assert [p for _, p in rules if "uploads" in p or "/php/" in p] == [
        "/var/lib/php/*",
        "/var/www/uploads/*.jpg",
    ]
    shown = run("anrad", "inspect", tmp_path / "model").stdout
    assert "www/uploads/  *.jpg" in shown
    assert shown.count("\n") < 90


def test_the_rules_do_not_grow_with_the_input():
    model = learned(lambda _: [f"write /srv/{letters(3)}/{letters(9)}" for _ in range(1000)])
    assert len(model.model.sections["effects"].profiles[0].rules) < 5


def test_a_very_deep_path_is_learned_and_makes_no_long_alert():
    deep = "/srv" + "/x" * 2000
    model = learned(lambda _: [f"write {deep}/a"])
    (alert,) = alerts_of(model, f"write {deep}/a", f"write /etc/cron.d{deep}/job")
    assert alert.reasons[0].text.startswith("wrote /etc/cron.d/srv/x/x")
    assert len(alert.reasons[0].text) < 700


def test_a_burst_of_known_files_alerts_once_and_twice_the_pace_does_not():
    def sweep(count):
        return [Effect(0, "read", f"/srv/{n}.txt", pace=n) for n in range(1, count + 1)]

    model = learned(lambda _: sweep(100)).model
    assert not Scorer(model).score(doing(*sweep(250))).alerts
    (alert,) = Scorer(model).score(doing(*sweep(500))).alerts
    assert alert.kind == "burst"
    assert alert.reasons[0].text.startswith("read 301 files within a second, such as /srv/")


def test_a_new_folder_is_one_cause_and_another_is_news(web):
    scorer = Scorer(web.model)
    deeds = [f"read /home/ann/{word}.pdf" for word in WORDS[:5]] + ["read /home/bob/a.pdf"]
    alerts = [a for n, deed in enumerate(deeds) for a in scorer.score(doing(deed, at=9 * n)).alerts]
    assert [alert.is_repeat for alert in alerts] == [False, *[True] * 4, False]


def test_nothing_in_a_new_folder_goes_uncounted_and_a_script_there_is_news(web):
    scorer, deeds = (
        Scorer(web.model),
        ["write /opt/logs/a.log", "write /opt/logs/b", "write /opt/logs/c.sh"],
    )
    batches = [frames_at(doing(deed, at=n), slice(19, 22)) for n, deed in enumerate(deeds)]
    alerts = [alert for batch in batches for alert in scorer.score(batch).alerts]
    assert [alert.is_repeat for alert in alerts] == [False, True, False]


def test_the_configuration_adds_objects_that_matter_and_excuses_one_program(web):
    excuses = Excuse("/bin/web", "read", "/home/**"), Excuse("/bin/other", "read", "/mnt/**")
    excuses += (Excuse("/bin/web", "read", "/etc/ssl/private/*"),)
    policy = Policy(("/var/www/html/config.php",), excuses)
    assert not alerts_of(web, "read /home/a/b", "read /etc/ssl/private/site2.key", policy=policy)
    deeds = (
        "read /var/www/html/config.php",
        "read /home/a/.ssh/id_rsa",
        "write /home/a/b",
        "read /mnt/a",
    )
    severities = [alert.severity for alert in alerts_of(web, *deeds, policy=policy)]
    assert severities == ["high", "high", "high", "medium"]


def updated(stored, *deeds, trust=Trust.CHOSEN, days=0):
    batches = [doing(*deeds, at=1800 * n) for n in range(max(48 * days, 30))]
    return update(earlier_of(stored, "model", trust), batches)


def test_an_update_merges_another_hosts_effects(web):
    new = updated(web, "read /mnt/share/a.csv")
    assert not alerts_of(new, "read /mnt/share/a.csv", *STEADY, CHANGING["upload"]())
    assert alerts_of(new, "write /mnt/share/a.csv")


def test_refining_unattended_allows_nothing_new(web):
    assert alerts_of(updated(web, "read /mnt/a.csv", trust=Trust.UNATTENDED), "read /mnt/a.csv")


def test_a_rule_that_nothing_matches_for_two_years_is_dropped():
    stored = learned(lambda _: ["read /srv/old", "read /srv/kept"])
    for month in range(25):
        assert not alerts_of(stored, "read /srv/old"), month
        batches = [doing("read /srv/kept", at=3 * 86_400 * n) for n in range(12)]
        stored = update(earlier_of(stored, "model"), batches)
    assert alerts_of(stored, "read /srv/old")
    assert not alerts_of(stored, "read /srv/kept")


def test_what_a_held_out_block_alone_has_counts_against_the_vouched_rate():
    quiet = learned(lambda _: STEADY).model.budget
    stray = learned(lambda n: [*STEADY, f"read /{WORDS[n]}/x"] if n % 6 == 3 else STEADY)
    assert stray.model.budget.held_out_alerts == quiet.held_out_alerts + 5
    assert alerts_of(stray, "read /home/ann/cv.pdf"), "it never goes blind"


@pytest.mark.parametrize(
    ("call", "at_once", "when_lasting"),
    [("unlink", [], []), ("fdatasync", [], ["low"]), ("getsid", ["medium"], ["medium"])],
)
def test_odd_calls_that_touch_nothing_new_must_be_strong_or_last(web, call, at_once, when_lasting):
    def severities(seconds, effects):
        scorer, calls = Scorer(web.model), [*WORK, *[call] * 30, *WORK]
        batches = (process_batch(calls, time=NOON + n, pid=10 + n) for n in range(seconds))
        alerts = (a for b in batches for a in scorer.score(b._replace(effects=effects)).alerts)
        return [alert.severity for alert in alerts if not alert.is_repeat]

    assert (severities(3, []), severities(15, [])) == (at_once, when_lasting)
    assert severities(1, None) == ["medium"]


def test_input_with_no_arguments_is_judged_as_before(web):
    assert not Scorer(web.model).score(process_batch(WORK)).alerts
