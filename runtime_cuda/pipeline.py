"""Windows to the GPU and scores back, in chunks whose copies overlap each other's kernels."""

from itertools import cycle

import numpy as np

from anrad.model_format.arrays import I32, U16
from anrad.model_format.detectors.confabulation import networks_of
from anrad.model_format.model import Model
from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_c.detectors.confabulation.windows import Windows
from anrad.runtime_cuda.gpu import Gpu

FEW_FRAMES = 8  # up to so many, each lexicon of each frame gets a block
CHUNK_FRAMES = 1 << 17
CHUNK_SYMBOLS = 1 << 20  # above the largest window
_LANES = 3  # one uploads, one computes, and one is being filled
_WARP = 32
_MOST_WARPS = 8
_THREADS_A_SLICE = 128
_SYMBOLS_A_SLICE = 8192


class _Lane:
    """A stream with its own pinned and device buffers."""

    def __init__(self, gpu: Gpu, lexicons: int) -> None:
        driver = gpu.driver
        self.stream = driver.Stream()
        self.words = driver.pagelocked_empty(2 * CHUNK_FRAMES + CHUNK_SYMBOLS // 2, np.uint32)
        self.halves = self.words.view(np.uint16)
        self.scores = driver.pagelocked_empty(CHUNK_FRAMES, np.uint16)
        self.device_words = driver.mem_alloc(self.words.nbytes)
        self.device_scores = driver.mem_alloc(self.scores.nbytes)
        self.scratch = driver.to_device(np.zeros(FEW_FRAMES * (lexicons + 1), np.uint32))
        self.awaited: U16 | None = None  # where the scores in flight belong

    def collect(self) -> None:
        if self.awaited is not None:
            self.stream.synchronize()
            self.awaited[:] = self.scores[: len(self.awaited)]
            self.awaited = None


class Pipeline:
    """Make it and call it inside `with gpu`."""

    def __init__(self, gpu: Gpu, model: Model, indexes: Recall) -> None:
        self._gpu = gpu
        self._features = len(model.features)
        self._history = (model.window - 1) * self._features
        self._lexicons = max(len(network.lexicons) for network in networks_of(model))
        widest = max(
            len(lexicon.keys) for network in networks_of(model) for lexicon in network.lexicons
        )
        self._slices = widest // _SYMBOLS_A_SLICE + 1
        self._networks = gpu.driver.mem_alloc(indexes.image_bytes)
        gpu.driver.memcpy_htod(self._networks, indexes.image(int(self._networks)))
        self._lanes = [_Lane(gpu, self._lexicons) for _ in range(_LANES)]

    def score(self, windows: Windows, network: I32) -> U16:
        positions, count = windows.positions, len(network)
        scores = np.empty(count, np.uint16)
        start, lanes = 0, cycle(self._lanes)
        while start < count:
            origin = int(positions[start]) - self._history
            end, reach = min(count, start + CHUNK_FRAMES), origin + CHUNK_SYMBOLS - self._features
            if int(positions[end - 1]) > reach:
                end = int(positions.searchsorted(np.uint32(reach), "right"))
            lane = next(lanes)
            lane.collect()
            size = end - start
            tape = windows.tape[origin : int(positions[end - 1]) + self._features]
            lane.words[:size] = positions[start:end]
            lane.words[size : 2 * size] = network[start:end]
            lane.halves[4 * size : 4 * size + len(tape)] = tape
            self._launch(lane, size, origin, len(tape))
            lane.awaited, start = scores[start:end], end
        for lane in self._lanes:
            lane.collect()
        return scores

    def _launch(self, lane: _Lane, size: int, origin: int, symbols: int) -> None:
        gpu, stream = self._gpu, lane.stream
        gpu.driver.memcpy_htod_async(lane.device_words, lane.halves[: 4 * size + symbols], stream)
        arguments = self._networks, lane.device_words, size, origin, lane.device_scores
        if size <= FEW_FRAMES:
            grid, block = (self._lexicons, self._slices, size), (_THREADS_A_SLICE, 1, 1)
            gpu.recall_few.prepared_async_call(grid, block, stream, *arguments, lane.scratch)
        else:
            grid, block = (-(-size // _WARP), 1, 1), (_WARP, min(self._lexicons, _MOST_WARPS), 1)
            gpu.recall_many.prepared_async_call(grid, block, stream, *arguments)
        gpu.driver.memcpy_dtoh_async(lane.scores[:size], lane.device_scores, stream)
