"""The workers of a Dask scheduler. It keeps each task, so a lost worker costs nothing."""

import pickle
import re
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np

from anrad.feeds.workers import Workers
from anrad.model_format.arrays import U8
from anrad.model_format.errors import AnradError

_ADDRESS = r"((tcp|tls)://)?([\w.-]+|\[[\w:.]+\]):\d{1,5}"
_PATIENCE_SECONDS = 30
_MOST_TASKS = 64  # under way for a job, and twice that in all; each holds a few MB here


def _packed(value: Any) -> U8:
    """Dask passes one array on without a copy, and does not search it for tasks."""
    return np.frombuffer(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), np.uint8)


def _run(task: U8) -> U8:
    function, arguments = pickle.loads(task.data)
    return _packed(function(*arguments))


class Cluster(Workers):
    is_local = False

    def __init__(self, address: str) -> None:
        super().__init__()
        try:
            from distributed import Client
        except ImportError as error:
            raise AnradError("--scheduler needs Dask; add the extra `dask`") from error
        if not re.fullmatch(_ADDRESS, address):
            raise AnradError(f"{address}: give a scheduler as tcp://HOST:PORT or tls://HOST:PORT")
        warnings.filterwarnings("ignore", "Sending large graph")
        self._address = address
        try:
            self._client = Client(address, timeout=5, set_as_default=False)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise AnradError(f"{address}: no Dask scheduler can be reached: {error}") from error
        try:
            self._wait_for_a_worker()
            self._check_versions()
        except BaseException:
            self.close()
            raise
        self._width = min(2 * sum(self._client.nthreads().values()), _MOST_TASKS)

    def close(self) -> None:
        self._client.close()
        super().close()

    def call[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        result: Result = self._result(self._submit(function, arguments))
        return result

    def _most_running(self) -> int:
        return self._width if len(self._client.futures) < 2 * self._width else 1

    def _check_versions(self) -> None:
        for worker, found in self._client.run(version, "anrad", on_error="return").items():
            if found != version("anrad") and not isinstance(found, OSError):
                raise AnradError(f"{worker}: install anrad {version('anrad')} on every worker")

    def _wait_for_a_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, _PATIENCE_SECONDS)
        except OSError as error:
            raise AnradError(f"{self._address}: the scheduler has no worker; start one") from error

    def _submit(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            return self._client.submit(_run, _packed((function, arguments)), pure=False)
        except (OSError, RuntimeError) as error:
            raise self._lost(error) from error

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            while True:
                with suppress(TimeoutError):
                    return pickle.loads(future.result(_PATIENCE_SECONDS).data)
                self._wait_for_a_worker()
        except (OSError, CancelledError, KilledWorker) as error:
            raise self._lost(error) from error

    def _lost(self, error: BaseException) -> AnradError:
        return AnradError(f"{self._address}: the cluster failed ({error}); compile again")
