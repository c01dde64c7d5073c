"""The cffi extensions, in API mode. Each one's public header is also its cffi declaration."""

import re
from pathlib import Path

from cffi import FFI

# Fused multiplications would round differently on each instruction set; errno and traps would keep
# square roots and divisions from being vectorised.
FLAGS = ["-std=gnu11", "-O3", "-fvisibility=hidden", "-ffp-contract=off", "-fno-math-errno"]
FLAGS += ["-fno-trapping-math"]


def sources_in(folder: str) -> list[str]:
    """The probe is an extension of its own."""
    found = Path(folder).rglob("*.c")
    return sorted(
        str(path)
        for path in found
        if ".bpf" not in path.name and "probe" not in path.relative_to(folder).parts
    )


def extension(
    name: str, folder: str, headers: list[str], libraries: list[str], more_code: str = ""
) -> FFI:
    builder = FFI()
    for header in headers:
        text = Path(folder, header).read_text()
        builder.cdef(re.sub(r"(?m)^#(include|pragma).*", "", text))
    builder.set_source(
        name,
        "".join(f'#include "{header}"\n' for header in headers) + more_code,
        sources=sources_in(folder),
        depends=sorted(map(str, Path(folder).rglob("*.h"))),
        include_dirs=[folder],
        libraries=libraries,
        extra_compile_args=FLAGS,
    )
    return builder


# A detector's public header has its name.
_headers = sorted(Path("runtime_c").glob("detectors/*/*.h"))
_public = [str(path.relative_to("runtime_c")) for path in _headers if path.stem == path.parent.name]
runtime = extension(
    "anrad.runtime_c._native", "runtime_c", ["anrad.h", "alerting/buckets.h", *_public], ["m"]
)
feeds = extension(
    "anrad.feeds._native", "feeds", ["calls/tokeniser.h", "vehicles/splitter.h"], ["m"]
)
