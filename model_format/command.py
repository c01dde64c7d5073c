"""What the three commands do around their work."""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from anrad.model_format.errors import AnradError, never_wait_to_tell, tell

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # of glibc's malloc.h
# Debian's package anrad-agent comes without these.
_OF_OTHER_FEEDS = "can", "pyarrow", "pykdtree", "python_calamine"


class WithoutPandas:
    """Arrow imports pandas wherever that is installed, for 0.12 s and 50 MB. No feed needs it."""

    def find_spec(self, name: str, *_where: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def run_command(
    name: str, command: Callable[[], int], is_service: bool = False, has_child: bool = False
) -> int:
    """Run a command, turning what a user can mend into one message and an exit status.

    Only here may anrad change its process, since a program that imports it is not its own.
    """
    try:
        _import_numpy_without_threads()
        sys.meta_path.insert(0, WithoutPandas())
        if not has_child:  # which would inherit this; idle threads of the k-d tree would spin
            os.environ.setdefault("OMP_NUM_THREADS", "1")
        if is_service:
            never_wait_to_tell()
        else:
            trade_memory_for_time()
        status = command()
        sys.stdout.flush()
        gc.freeze()  # or Python would search every module for garbage as it exits
    except BrokenPipeError:
        # The reader left, as `head` does. Python flushes again on exit, so give that a sink.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except AnradError as error:
        tell(f"{name}: {error}")
        return 1
    except ModuleNotFoundError as error:
        if (library := (error.name or "").partition(".")[0]) not in _OF_OTHER_FEEDS:
            raise
        tell(f"{name}: this input needs {library}; install the package anrad beside anrad-agent")
        return 1
    except MemoryError:
        tell(f"{name}: out of memory")
        return 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        tell(f"{name}: {place}{error.strerror or error}")
        return 1
    return status


def _import_numpy_without_threads() -> None:
    """anrad's matrices are small, and idle BLAS threads cost start-up time and memory."""
    if "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        import_module("numpy")
        del os.environ["OPENBLAS_NUM_THREADS"]  # a traced command must not inherit it


def trade_memory_for_time() -> None:
    """Collecting garbage often, and giving each batch's arrays back to the kernel, cost a fifth."""
    gc.set_threshold(50_000)
    with suppress(AttributeError):  # not glibc
        set_option = import_module("ctypes").CDLL(None).mallopt
        set_option(_M_TRIM_THRESHOLD, 128 << 20)
        set_option(_M_MMAP_THRESHOLD, 32 << 20)
