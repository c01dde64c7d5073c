"""The constants of learning. The docs say which are the paper's and which are ours."""

from typing import NamedTuple


class Schedule(NamedTuple):
    """How a neural gas learns."""

    epochs: int
    batch: int  # samples that share a step
    pull: float  # epsilon+
    push: float  # epsilon-
    relevance_rate: float  # delta
    reach: float  # gamma at the start
    robust: bool = True


class MixSettings(NamedTuple):
    """Where there are several values, cross-validation takes the first that is about the best."""

    novelty_sizes: tuple[int, ...]  # prototypes
    attack_sizes: tuple[int, ...]  # prototypes of each class
    shrinkages: tuple[float, ...]
    most_calls: int
    roots: int
    schedule: Schedule


class Settings(NamedTuple):
    name: str
    window: int
    bins: int
    fit_bins: bool  # choose between a linear and a log scale, and give rare values a bin each
    fewest_coarse_bins: int
    # Structure. All similarities are normalised mutual information, less chance.
    feature_order: int
    temporal_order: int
    pool_above: float
    link_from: float
    redundant_above: float
    most_links: int
    most_composite_links: int  # more cost much time and detect no better
    neighbours: int  # K of the k-NN reduction
    keep_primaries: bool
    composites_per_feature: float  # at most, across features and again across time
    most_novelty: float  # the share of a composite's frames that may be combinations seen once
    table_bytes: int  # for one network
    # Knowledge base
    p0: float
    band_gap: float
    episode_frames: int | None  # None makes each compile one episode
    # Decision
    paper_bucket: bool
    has_gauges: bool
    mixes: MixSettings
    # Effects
    has_effects: bool
    widens_accepted: bool = False  # an accepted effect stands for all of its kind in its folder
    sensitive: tuple[str, ...] = ()  # beyond the built-in objects


DEFAULT = Settings(
    name="default",
    window=6,
    bins=16,
    fit_bins=True,
    fewest_coarse_bins=4,
    feature_order=3,
    temporal_order=4,
    pool_above=0.1,
    link_from=0.02,
    redundant_above=0.95,
    most_links=5,
    most_composite_links=2,
    neighbours=2,
    keep_primaries=True,
    composites_per_feature=0.5,
    most_novelty=0.2,
    table_bytes=2_000_000,
    p0=1e-4,
    band_gap=0.0,
    episode_frames=None,
    paper_bucket=False,
    has_gauges=True,
    has_effects=True,
    mixes=MixSettings(
        novelty_sizes=(8, 16, 32, 64, 128, 256),
        attack_sizes=(12, 64, 256),
        shrinkages=(1e-3, 3e-4),
        most_calls=512,
        roots=1,
        schedule=Schedule(epochs=10, batch=32, pull=0.02, push=0.01, relevance_rate=5e-5, reach=1),
    ),
)

_D_PROX = 0.3

PAPER = Settings(
    name="paper",
    window=6,
    bins=16,
    fit_bins=False,
    fewest_coarse_bins=2,
    feature_order=5,
    temporal_order=5,
    pool_above=1 - _D_PROX,
    link_from=_D_PROX,
    redundant_above=1 - _D_PROX,
    most_links=8,
    most_composite_links=8,
    neighbours=4,
    keep_primaries=False,
    composites_per_feature=4,
    most_novelty=1.0,
    table_bytes=16_000_000,
    p0=1e-4,
    band_gap=0.0,
    episode_frames=20_000,
    paper_bucket=True,
    has_gauges=False,
    has_effects=False,
    mixes=MixSettings(
        novelty_sizes=(12,),
        attack_sizes=(12,),
        shrinkages=(1e-3,),
        most_calls=50,
        roots=1,
        schedule=Schedule(epochs=20, batch=1, pull=0.2, push=0.1, relevance_rate=0.01, reach=12),
    ),
)

PRESETS = {settings.name: settings for settings in (DEFAULT, PAPER)}
