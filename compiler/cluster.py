"""The workers of a Dask scheduler. It keeps each task, so a lost worker costs nothing."""

import re
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from anrad.feeds.workers import Workers
from anrad.model_format.errors import AnradError

_ADDRESS = r"((tcp|tls)://)?([\w.-]+|\[[\w:.]+\]):\d{1,5}"
_PATIENCE_SECONDS = 30
_MOST_TASKS = 64  # under way for each job; each holds a few MB here
_MOST_JOBS = 16


class Cluster(Workers):
    is_local = False

    def __init__(self, address: str) -> None:
        super().__init__()
        try:
            from distributed import Client
        except ImportError as error:
            raise AnradError("--scheduler needs Dask; install anrad[dask]") from error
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

    def lead[Result](self, job: Callable[[int], Result], count: int) -> list[Result]:
        """Several at once, so that no worker is idle while a job waits for one task."""
        leaders = ThreadPoolExecutor(min(self._width, _MOST_JOBS))
        try:
            return list(leaders.map(job, range(count)))
        finally:
            leaders.shutdown(wait=False, cancel_futures=True)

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
            # In a closure, or Dask would take the records apart in search of tasks.
            return self._client.submit(lambda: function(*arguments), pure=False)
        except (OSError, RuntimeError) as error:
            raise self._lost(error) from error

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            while True:
                with suppress(TimeoutError):
                    return future.result(_PATIENCE_SECONDS)
                self._wait_for_a_worker()
        except (OSError, CancelledError, KilledWorker) as error:
            raise self._lost(error) from error

    def _lost(self, error: BaseException) -> AnradError:
        return AnradError(f"{self._address}: the cluster failed ({error}); compile again")
