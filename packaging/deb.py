"""Builds the Debian packages of a wheel. `make deb` runs this; see docs/packages.md."""

import argparse
import os
import shutil
import sys
import time
from email.utils import formatdate
from pathlib import Path

import commands
import interpreter
import libraries
from staging import HOME, PYTHON, ROOT, SITE, run, write

WORK = ROOT / "build/deb/source"
AGENT, FEEDS = WORK / "debian/anrad-agent", WORK / "debian/anrad"
_DEBHELPER = (
    "dh_lintian",
    "dh_compress -X.md",  # the pages link to each other
    "dh_fixperms",
    "dh_shlibdeps -- --warnings=0",
    "dh_installdeb",
    "dh_gencontrol",
    "dh_md5sums",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--version", help="(default: the wheel's, and the last commit's time)")
    options = parser.parse_args()
    os.umask(0o022)
    date = int(os.environ.setdefault("SOURCE_DATE_EPOCH", last_change()))
    stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime(date))
    version = options.version or f"{options.wheel.name.split('-')[1]}+{stamp}"

    shutil.rmtree(WORK, ignore_errors=True)
    shutil.copytree(ROOT / "packaging/debian", WORK / "debian")
    write_changelog(version, date)
    licences = {AGENT: interpreter.copy_into(AGENT), FEEDS: {}}
    libraries.install(options.wheel, AGENT, FEEDS)
    for tree in AGENT, FEEDS:
        write_copyright(tree.name, licences[tree] | libraries.licences(tree))
        byte_compile(tree)
    commands.install(AGENT, FEEDS, version)
    install_units()

    run("dh_installchangelogs", cwd=WORK)  # first, or it takes CHANGELOG.md for Debian's
    run("dh_installdocs", ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "docs", cwd=WORK)
    run("dh_installexamples", ROOT / "systemd/prometheus-rules.yml", cwd=WORK)
    for step in _DEBHELPER:
        run(*step.split(), cwd=WORK)
    (ROOT / "dist").mkdir(exist_ok=True)
    for old in *ROOT.glob("dist/anrad_*.deb"), *ROOT.glob("dist/anrad-agent_*.deb"):
        old.unlink()
    print(run("dh_builddeb", f"--destdir={ROOT / 'dist'}", cwd=WORK), end="")


def last_change():
    if not (ROOT / ".git").exists():
        return str(int(time.time()))
    return run("git", "log", "-1", "--format=%ct", cwd=ROOT).strip()


def write_changelog(version, date):
    control = (WORK / "debian/control").read_text()
    maintainer = control.partition("Maintainer: ")[2].splitlines()[0]
    write(
        WORK / "debian/changelog",
        f"anrad ({version}) stable; urgency=medium\n\n"
        "  * See /usr/share/doc/anrad-agent/CHANGELOG.md.\n\n"
        f" -- {maintainer}  {formatdate(date).replace('-0000', '+0000')}\n",
    )


def write_copyright(package, licences):
    text = (WORK / "debian/copyright").read_text()
    text += "".join(f"\n\n==== {name} ====\n\n{terms}" for name, terms in licences.items())
    write(WORK / f"debian/{package}.copyright", text)


def byte_compile(tree):
    """The units cannot write a cache, and one that root wrote would outlive the package."""
    mode = "--invalidation-mode=unchecked-hash"
    run(sys.executable, "-m", "compileall", "-qf", mode, "-s", tree, "-p", "/", tree / HOME)


def install_units():
    """Take what `anrad-agent install` writes below /etc, so that both ways give the same units."""
    etc = WORK / "etc"
    run(AGENT / PYTHON, "-I", "-m", "anrad.agent", "install", "--root", WORK)
    for file in etc.glob("**/*.*"):
        if file.is_file():
            text = file.read_text().replace(str(AGENT), "")
            write(AGENT / "usr/lib" / file.relative_to(etc), text)
    shipped = {path.name for path in (AGENT / SITE).glob("anrad/systemd/anrad-*@.*")}
    if missing := shipped - set(os.listdir(AGENT / "usr/lib/systemd/system")):
        sys.exit(f"`anrad-agent install` did not write {', '.join(missing)}")


if __name__ == "__main__":
    main()
