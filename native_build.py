"""The cffi extensions, in API mode. Each one's public header is also its cffi declaration."""

import re
from pathlib import Path

from cffi import FFI


def sources_in(folder: str) -> list[str]:
    return sorted(map(str, Path(folder).glob("*.c")))


def extension(folder: str, headers: list[str], libraries: list[str]) -> FFI:
    builder = FFI()
    for header in headers:
        text = Path(folder, header).read_text()
        builder.cdef(re.sub(r"(?m)^#(include|pragma).*", "", text))
    builder.set_source(
        f"anrad.{folder}._native",
        "".join(f'#include "{header}"\n' for header in headers),
        sources=sources_in(folder),
        depends=sorted(map(str, Path(folder).glob("*.h"))),
        include_dirs=[folder],
        libraries=libraries,
        extra_compile_args=["-std=gnu11", "-O3", "-fvisibility=hidden"],
    )
    return builder


runtime = extension("runtime_c", ["anrad.h"], [])
feeds = extension("feeds", ["tokeniser.h"], ["m"])
