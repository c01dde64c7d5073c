"""Fuzzes the parsers, with the C parts under ASan and UBSan. Usage: run.py SECONDS [TARGET...]

Each new way to fail is printed, and its smallest input saved in build/fuzz/. Once it is mended,
move that file to found/ as TARGET-read-WHAT or TARGET-refused-WHAT, and the tests replay it.
"""

import os
import subprocess
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
OUT = TESTS.parent / "build/fuzz"
sys.path.insert(0, str(TESTS))


def fuzz(name, seconds):
    import atheris

    with atheris.instrument_imports(include=["anrad"]), tempfile.TemporaryDirectory() as temporary:
        from fuzz.targets import Targets

        targets, corpus, smallest = Targets(Path(temporary)), OUT / f"corpus-{name}", {}
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(targets.seeds(name)):
            (corpus / f"seed-{number}").write_bytes(seed)

        def attempt(data):
            try:
                targets.run(name, data)
            except Exception as error:
                frames = traceback.extract_tb(error.__traceback__)
                place = [
                    frame for frame in frames if "/anrad/" in frame.filename or frame is frames[0]
                ][-1]
                key = f"{name}-{Path(place.filename).stem}-{place.lineno}-{type(error).__name__}"
                if key not in smallest:
                    print(f"FOUND {key}: {error!s:.200}", flush=True)
                if len(data) < smallest.get(key, len(data) + 1):
                    smallest[key] = (OUT / key).write_bytes(data)

        limits = f"-max_total_time={seconds}", "-timeout=30", "-rss_limit_mb=3000"
        atheris.Setup([name, str(corpus), *limits, f"-artifact_prefix={OUT}/{name}-"], attempt)
        atheris.Fuzz()


def main(seconds, *names):
    import atheris
    from fuzz.targets import NAMES

    from support.sanitised import sanitised_environment

    def one(name):
        command = sys.executable, __file__, "--one", name, seconds
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, errors="replace"
        )
        said = [line for line in done.stderr.splitlines() if not line.startswith("INFO")]
        ending = "\n".join(said[-50:] if done.returncode else said[-1:])
        print(f"{name}: {ending}\n{done.stdout}", end="", flush=True)
        return bool(done.returncode) or "FOUND" in done.stdout

    with tempfile.TemporaryDirectory() as temporary:
        environment = sanitised_environment(
            Path(temporary), f"{atheris.path()}/asan_with_fuzzer.so"
        )
        environment["ASAN_OPTIONS"] += ":malloc_context_size=0:quarantine_size_mb=64"
        environment |= {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": temporary}
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return any(list(pool.map(one, names or NAMES)))


if __name__ == "__main__":
    sys.exit(fuzz(*sys.argv[2:]) if sys.argv[1] == "--one" else main(*sys.argv[1:]))
