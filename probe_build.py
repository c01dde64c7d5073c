"""The tracer's cffi extension, with the kernel probe compiled into it."""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path


def compile_bpf(source: str, *more_flags: str) -> bytes:
    """Use Zig's clang, which pip can install, so that the host needs none."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "probe.o")
        flags = ["-target", "bpfel-freestanding", "-mcpu=v3", "-O2", "-g", "-Wall", "-Werror"]
        flags += ["-fno-unwind-tables", "-fno-asynchronous-unwind-tables"]
        flags += [f"-ffile-prefix-map={Path.cwd()}=.", *more_flags]
        command = [sys.executable, "-m", "ziglang", "cc", *flags, "-c", source, "-o", str(output)]
        subprocess.run(command, check=True)
        return output.read_bytes()


def probe() -> object:
    plain, with_casts = (
        ",".join(map(str, compile_bpf("feeds/probe/probe.bpf.c", *flags)))
        for flags in ([], ["-DHAS_CASTS"])
    )
    embedded = f"""
        const char *probe_object(int has_casts, size_t *size)
        {{
            static const unsigned char plain[] = {{{plain}}}, with_casts[] = {{{with_casts}}};
            *size = has_casts ? sizeof with_casts : sizeof plain;
            return (const char *)(has_casts ? with_casts : plain);
        }}"""
    extension = runpy.run_path("native_build.py")["extension"]
    return extension(
        "anrad.feeds._probe", "feeds/probe", ["shared.h", "loader.h"], ["dl"], embedded
    )
