"""Windows to scores. It keeps nothing about streams."""

import os
import threading
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from anrad.model_format.arrays import I16, I32, U8, U16
from anrad.model_format.detectors.confabulation import Network, networks_of, symbol_counts
from anrad.model_format.model import Model
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.detectors.confabulation.windows import Windows, cell_structs
from anrad.runtime_c.native import INSTRUCTION_SETS, owned, pointer, pointers

_LEXICON_TESTS_WORTH_A_THREAD = 100_000


class Recall:
    """Scores windows in C, on several threads when there are many."""

    def __init__(
        self, model: Model, threads: int | None = None, instructions: str = INSTRUCTION_SETS[-1]
    ) -> None:
        """The model must have been validated."""
        self._model = model
        self._borrowed: list[Any] = []  # what C points into
        self._networks = [self._index(network) for network in networks_of(model)]
        self._network_array = ffi.new("anrad_network *[]", self._networks)
        self._most_lexicons = max(len(network.lexicons) for network in networks_of(model))
        self._threads = threads or len(os.sched_getaffinity(0))
        self._instructions = INSTRUCTION_SETS.index(instructions)
        self._workers = [self._new_worker()]

    @property
    def backend(self) -> str:
        """Name what is scoring now."""
        return "c"

    def score(self, windows: Windows, network: I32) -> U16:
        count = len(network)
        scores = np.empty(count, np.uint16)
        wanted = count * self._most_lexicons // _LEXICON_TESTS_WORTH_A_THREAD
        shares = max(1, min(self._threads, wanted))
        while len(self._workers) < shares:
            self._workers.append(self._new_worker())

        def score_share(worker: Any, start: int, end: int) -> None:
            tape, positions = pointer(windows.tape), pointer(windows.positions[start:end])
            networks_at, out = pointer(network[start:end]), pointer(scores[start:end])
            lib.anrad_recall(worker, tape, positions, networks_at, end - start, out)

        bounds = pairwise(count * share // shares for share in range(shares + 1))
        jobs = [(self._workers[share], *bound) for share, bound in enumerate(bounds)]
        helpers = [threading.Thread(target=score_share, args=job) for job in jobs[1:]]
        for helper in helpers:
            helper.start()
        score_share(*jobs[0])
        for helper in helpers:
            helper.join()
        return scores

    def bound(self, windows: Windows, network: I32, scores: U16) -> Callable[[], None]:
        """Give `score` on fixed buffers and one thread."""
        inputs = *pointers([*windows, network]), len(network)
        return partial(lib.anrad_recall, self._workers[0], *inputs, pointer(scores))

    def highest(self, network: int, lexicon: int, windows: Windows) -> I16:
        """Find one lexicon's highest excitation on each window."""
        found = np.empty(len(windows.positions), np.int16)
        place = self._workers[0], network, lexicon
        tape, positions = pointer(windows.tape), pointer(windows.positions)
        lib.anrad_highest(*place, tape, positions, len(found), pointer(found))
        return found

    def introspect(self, network: int, window: U16) -> I32:
        """Give each lexicon's score on one window; -1 where a part is absent."""
        scores = np.empty(len(networks_of(self._model)[network].lexicons), np.int32)
        lib.anrad_introspect(self._workers[0], network, _last_row(window), pointer(scores))
        return scores

    def reference(self, network: int, window: U16, lexicon: int) -> int:
        """Give the symbol that a lexicon expects; -1 if it expects nothing."""
        return int(lib.anrad_reference(self._workers[0], network, lexicon, _last_row(window)))

    def image(self, address: int) -> U8:
        """Give the networks and their indexes as one block that will stand at `address`. It begins
        with a pointer to each network."""
        starts = self._image_starts()
        image = np.zeros(starts[-1], np.uint8)
        image.view(np.uint64)[: len(self._networks)] = [address + at for at in starts[:-1]]
        for network, at in zip(self._networks, starts, strict=False):
            lib.anrad_network_image(network, pointer(image[at:]), address + at)
        return image

    @property
    def image_bytes(self) -> int:
        return self._image_starts()[-1]

    def _image_starts(self) -> list[int]:
        sizes = (lib.anrad_network_image(network, ffi.NULL, 0) for network in self._networks)
        return list(accumulate(sizes, initial=64 * (len(self._networks) // 8 + 1)))

    def _index(self, network: Network) -> Any:
        counts = symbol_counts(self._model.features, network.edges)
        tables = [
            {
                "parts": cell_structs(lexicon.parts, counts),
                "supports": cell_structs(lexicon.supports, counts),
                "part_count": len(lexicon.parts),
                "support_count": len(lexicon.supports),
                "symbol_count": len(lexicon.keys),
                "keys": pointer(lexicon.keys),
                "priors": pointer(lexicon.priors),
                "row_starts": pointer(lexicon.row_starts),
                "targets": pointer(lexicon.targets),
                "weights": pointer(lexicon.weights),
                "references": pointer(lexicon.references) if len(lexicon.references) else ffi.NULL,
            }
            for lexicon in network.lexicons
        ]
        self._borrowed.append(tables)
        return owned(lib.anrad_network_new(tables, len(tables)), lib.anrad_network_free)

    def _new_worker(self) -> Any:
        features, window = len(self._model.features), self._model.window
        # A model of few symbols meets few distinct windows, and the agent should stay small.
        symbols = sum(len(lexicon.keys) for n in networks_of(self._model) for lexicon in n.lexicons)
        cache_bits = min(max(symbols.bit_length() + 1, 12), 16)
        worker = lib.anrad_worker_new(
            self._network_array, features, window, self._instructions, cache_bits
        )
        return owned(worker, lib.anrad_worker_free)


def _last_row(window: U16) -> Any:
    return pointer(window) + (window.size - window.shape[1])
