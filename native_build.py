"""The cffi extensions, in API mode. Each one's public header is also its cffi declaration."""

import re
from pathlib import Path

from cffi import FFI

# Fused multiplications would round differently on each instruction set; errno and traps would keep
# square roots and divisions from being vectorised.
FLAGS = ["-std=gnu11", "-O3", "-fvisibility=hidden", "-ffp-contract=off", "-fno-math-errno"]
FLAGS += ["-fno-trapping-math"]


def sources_in(folder: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).glob("*.c") if ".bpf" not in path.name)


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
        depends=sorted(map(str, Path(folder).glob("*.h"))),
        include_dirs=[folder],
        libraries=libraries,
        extra_compile_args=FLAGS,
    )
    return builder


runtime = extension("anrad.runtime_c._native", "runtime_c", ["anrad.h"], ["m"])
feeds = extension("anrad.feeds._native", "feeds", ["tokeniser.h"], ["m"])
