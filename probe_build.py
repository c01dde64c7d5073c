"""The tracer's cffi extension, with the kernel probe compiled into it."""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path


def compile_bpf(source: str) -> bytes:
    """Use Zig's clang, which pip can install, so that the host needs none."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "probe.o")
        flags = ["-target", "bpfel-freestanding", "-mcpu=v3", "-O2", "-g", "-Wall", "-Werror"]
        flags += ["-fno-unwind-tables", "-fno-asynchronous-unwind-tables"]
        flags += [f"-ffile-prefix-map={Path.cwd()}=."]
        command = [sys.executable, "-m", "ziglang", "cc", *flags, "-c", source, "-o", str(output)]
        subprocess.run(command, check=True)
        return output.read_bytes()


def probe() -> object:
    embedded = f"""
        const char *probe_object(size_t *size)
        {{
            static const unsigned char object[] = {{
                {",".join(map(str, compile_bpf("feeds/probe/probe.bpf.c")))}
            }};
            *size = sizeof object;
            return (const char *)object;
        }}"""
    extension = runpy.run_path("native_build.py")["extension"]
    return extension(
        "anrad.feeds._probe", "feeds/probe", ["shared.h", "loader.h"], ["dl"], embedded
    )
