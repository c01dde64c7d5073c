"""anrad and its libraries, shared out between the two packages."""

import os
import re
import sys
from importlib.metadata import distributions

from interpreter import relocate
from staging import SITE, remove, run

_FOR_SYSTEM_CALLS = {"anrad", "cffi", "msgpack", "numpy", "psutil", "pycparser", "system-calls"}
_UNUSED = """
    bin **/tests **/*.pyi **/*.pxd **/*.pyx **/*.pxi **/*.a *.dist-info/RECORD
    *.dist-info/direct_url.json numpy/f2py numpy/_core/include numpy/_core/lib numpy/_pyinstaller
    numpy/random/_examples numpy/random/lib numpy/testing numpy/_core/*_tests.*
    pyarrow/include pyarrow/includes pyarrow/src
    pyarrow/*flight* pyarrow/*_tests.* pyarrow/*_s3* pyarrow/*_gcs* pyarrow/*_azure*
    pyarrow/libarrow_python*.so pyarrow/libarrow_python*.so.*.*
"""


def install(wheel, agent, feeds):
    run(sys.executable, "-m", "pip", "install", "--no-compile", "--target", feeds / SITE, wheel)
    for library in list(distributions(path=[str(feeds / SITE)])):
        if library.name.lower().replace("_", "-") in _FOR_SYSTEM_CALLS:
            for top in {file.parts[0] for file in library.files} - {".."}:
                os.renames(feeds / SITE / top, agent / SITE / top)
    for tree in agent, feeds:
        remove(tree / SITE, _UNUSED)
        for file in filter(os.path.isfile, (tree / SITE).glob("**/*")):
            file.chmod(0o644)
            if re.search(r"\.so(\.|$)", file.name):
                relocate(file, tree)


def licences(tree):
    found = {}
    for folder in sorted((tree / SITE).glob("*.dist-info")):
        (library,) = distributions(name=folder.name.split("-")[0], path=[str(tree / SITE)])
        if library.name == "anrad":
            continue
        files = [*folder.glob("LICENSE*"), *folder.glob("licenses/**/*")]
        texts = [file.read_text() for file in sorted(files) if file.is_file()]
        named = library.metadata.get("License-Expression") or library.metadata.get("License")
        if not (texts or named):
            sys.exit(f"{library.name} states no licence")
        found[f"{library.name} {library.version}"] = "\n".join(texts) or f"Licence: {named}\n"
    return found
