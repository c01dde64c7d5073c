"""The C sources built in other ways than the package builds them."""

import subprocess
import sys

import pytest

from anrad.runtime_c.detectors.confabulation.windows import Windows
from support.commands import ROOT, program
from support.models import first
from support.sanitised import SANITISERS, sanitised_environment
from support.tables import KNOWN, WINDOW, exact_scores, random_model, random_windows

WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
TYPES = {
    "keys": "uint64_t",
    "priors": "int16_t",
    "row_starts": "uint32_t",
    "targets": "uint16_t",
    "weights": "int16_t",
}


def c_array(kind, items):
    return f"(const {kind}[]){{{', '.join(map(str, items)) or 0}}}"


def case_header(model, windows):
    def cells(members):
        return c_array("anrad_cell", (f"{{{-cell.lag}, {KNOWN}, 0, {KNOWN}}}" for cell in members))

    lexicons = [
        f"{{{cells(one.parts)}, {cells(one.supports)}, "
        f"{len(one.parts)}, {len(one.supports)}, {len(one.keys)}, "
        f"{', '.join(c_array(kind, getattr(one, name)) for name, kind in TYPES.items())}, NULL}}"
        for one in first(model).lexicons
    ]
    tape, positions = Windows.of(windows)
    return (
        f"#define WINDOW {WINDOW}\n"
        f"const anrad_tables lexicons[] = {{{', '.join(lexicons)}}};\n"
        f"const uint16_t tape[] = {{{', '.join(map(str, tape))}}};\n"
        f"const uint32_t positions[] = {{{', '.join(map(str, positions))}}};\n"
    )


@pytest.mark.parametrize(
    ("compiler", "flags", "emulator"),
    [("aarch64-linux-gnu-gcc", ["-O3", "-static"], ["qemu-aarch64"]), ("gcc", SANITISERS, [])],
    ids=["arm64", "no leaks"],
)
def test_another_build_gives_the_same_scores(tmp_path, compiler, flags, emulator):
    model, windows = random_model(0), random_windows(0, 600)
    (tmp_path / "case.h").write_text(case_header(model, windows))
    sources = [ROOT / "tests/runtime_c/recall_main.c", *ROOT.glob("runtime_c/**/*.c")]
    includes = ["-I", ROOT / "runtime_c/detectors/confabulation", "-I", tmp_path]
    output = ["-lm", "-o", tmp_path / "recall"]
    subprocess.run([program(compiler), *flags, *WARNINGS, *includes, *sources, *output], check=True)
    printed = subprocess.check_output([*map(program, emulator), tmp_path / "recall"], text=True)
    assert list(map(int, printed.split())) == exact_scores(model, windows).tolist()


def test_the_tests_of_the_c_parts_run_clean_under_asan_and_ubsan(tmp_path):
    environment = sanitised_environment(tmp_path)
    tests = [
        *(
            f"tests/runtime_c/test_{name}.py"
            for name in (
                "recall",
                "decision",
                "scorer",
                "equations",
                "mixes",
                "envelopes",
                "gauges",
            )
        ),
        "tests/model_format/test_forgery.py",
        "tests/feeds/test_tokeniser.py",
        "tests/feeds/test_splitters.py",
        "tests/compiler/test_guard.py",
    ]
    command = [sys.executable, "-m", "pytest", "-q", "--capture=sys", *tests]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
