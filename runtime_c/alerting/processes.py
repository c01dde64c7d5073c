"""Whose calls each open stream holds."""

from anrad.model_format.frames import Batch, Process


class Processes:
    def __init__(self) -> None:
        self._by_slot: dict[int, Process] = {}

    def at(self, batch: Batch, slot: int, frame: int) -> Process | None:
        """Holds until the batch is finished."""
        for sighting in reversed(batch.sightings):
            if sighting.stream == slot and sighting.frame <= frame:
                return sighting.process
        return self._by_slot.get(slot)

    def finish(self, batch: Batch) -> None:
        self._by_slot.update((sighting.stream, sighting.process) for sighting in batch.sightings)
        for slot in batch.ended if self._by_slot else ():
            self._by_slot.pop(slot, None)
