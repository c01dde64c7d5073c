#!/usr/bin/env bash
# Builds a PyCUDA wheel on a machine with no NVIDIA driver.
# Usage: build_pycuda.sh PYTHON WHEEL_FOLDER OPTIMISATION
# PYTHON needs numpy, setuptools and the cuda-toolkit packages of the `test` extra.
set -euo pipefail
python=$(realpath -s "$1") wheels=$(realpath -m "$2") optimisation=$3
toolkit=$("$python" -c 'import nvidia.cu13 as toolkit; print(*toolkit.__path__)')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The linker needs only the driver's name. Its symbols are bound when PyCUDA is imported.
echo 'void cuInit(void) {}' | gcc -xc -shared -Wl,-soname,libcuda.so.1 -o libcuda.so -
"$python" -m pip download --quiet --no-deps --no-binary pycuda --no-build-isolation 'pycuda>=2026.1'
mkdir source
tar -xf pycuda-*.tar.gz -C source --strip-components 1
cd source
"$python" configure.py --cuda-root="$toolkit" --no-cuda-enable-curand --cudadrv-lib-dir="$work" \
    --cxxflags="-w,-g0,$optimisation" --ldflags=-s
"$python" -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$wheels" .
