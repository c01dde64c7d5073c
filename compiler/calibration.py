"""Thresholds from held-out scores, set to a false-alarm budget. See docs/method.md."""

import math
from bisect import bisect_left

from anrad.compiler.episode import Episode
from anrad.compiler.held_out import HeldOut
from anrad.model_format.model import MAX_CAPACITY, SCORE_ONE, Bucket, Decision

# Each bucket's leak, as a share of the way from the typical score to 1. A small leak notices a
# slight rise that lasts; a large one notices a sharp rise at once.
_LEAK_SHARES = (1 / 8, 1 / 3, 2 / 3)
CLEARANCE = 1.5  # times the highest held-out level
_FEWEST_FRAMES_TO_ALERT = 3
_CALM_FRAMES = 64
_PAPER_BUCKET = Bucket(leak=SCORE_ONE // 2 + 1, capacity=2 * SCORE_ONE)
_SCALE_STEPS = 64


def upper_bound(alerts: int) -> float:
    """The Poisson mean that gives so few alerts one time in twenty (Wilson and Hilferty)."""
    shape = alerts + 1
    return shape * (1 - 1 / (9 * shape) + 1.645 / (3 * math.sqrt(shape))) ** 3


def alerts_allowed(budget: float) -> int:
    """Count the held-out alerts that would still show a mean of at most `budget`. With too little
    data to show it at all, that is 0 too."""
    counts = range(math.ceil(budget))
    return max(bisect_left(counts, True, key=lambda n: upper_bound(n) > budget) - 1, 0)


def calibrate(
    held_out: HeldOut,
    allowed: int,
    paper: bool,
    span: int,
    clearance: float,
    old: Decision | None,
    episode: Episode,
) -> tuple[Decision, int]:
    """`allowed` counts held-out alerts, and `span` the most frames that one lexicon holds. Also
    give the alerts that are raised."""
    # One odd frame spoils every window that holds it, and must not alert by itself.
    fewest_frames = max(_FEWEST_FRAMES_TO_ALERT, span + 1)
    typical = held_out.typical
    if old:  # the leaks follow it, and only data that shows all normal work may move them
        typical = old.typical + round(episode.share * (typical - old.typical)) * (
            not episode.is_unattended
        )
    if paper:
        decision = _paper_decision(held_out, allowed, typical)
    else:
        decision = _graded_decision(held_out, allowed, typical, fewest_frames, clearance)
    if old:
        decision = _after(old, decision, episode)
    return decision, held_out.replay(decision, allowed)[0] if allowed else 0


def _after(old: Decision, new: Decision, episode: Episode) -> Decision:
    def level(before: int, now: int) -> int:
        return math.ceil(episode.threshold(float(before), float(now)))

    if old.gate is not None and new.gate is not None:
        # A gate has no clearance to lose.
        return new._replace(gate=old.gate if episode.is_unattended else max(old.gate, new.gate))
    pairs = zip(old.buckets, new.buckets, strict=False)  # without the old guard's
    buckets = (Bucket(now.leak, level(before.capacity, now.capacity)) for before, now in pairs)
    return new._replace(buckets=tuple(buckets))


def _graded_decision(
    held_out: HeldOut, allowed: int, typical: int, fewest_frames: int, clearance: float
) -> Decision:
    leaks = [typical + round(share * (SCORE_ONE - typical)) for share in _LEAK_SHARES]
    bottomless = tuple(Bucket(leak, MAX_CAPACITY) for leak in leaks)
    _, highest = held_out.replay(Decision(bottomless, None, typical, _CALM_FRAMES))

    def scaled(step: int) -> Decision:
        buckets = tuple(
            Bucket(
                leak,
                max(
                    math.ceil(clearance * level * step / _SCALE_STEPS),
                    (fewest_frames - 1) * (SCORE_ONE - leak),
                ),
            )
            for leak, level in zip(leaks, highest, strict=True)
        )
        return Decision(buckets, None, typical, _CALM_FRAMES)

    # A low threshold can merge many alerts into a few endless incidents, so go down from the top.
    step = _SCALE_STEPS
    while allowed > 0 and step > 1 and held_out.replay(scaled(step - 1), allowed)[0] <= allowed:
        step -= 1
    return scaled(step)


def _paper_decision(held_out: HeldOut, allowed: int, typical: int) -> Decision:
    def gated(gate: int) -> Decision:
        return Decision((_PAPER_BUCKET,), gate, typical, _CALM_FRAMES)

    def is_quiet(gate: int) -> bool:
        return held_out.replay(gated(gate), allowed)[0] <= allowed

    gates = range(typical, SCORE_ONE)
    return gated(typical + bisect_left(gates, True, key=is_quiet))
