"""The constants of learning. docs/method.md says which are the paper's and which are ours."""

from typing import NamedTuple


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
)

PRESETS = {settings.name: settings for settings in (DEFAULT, PAPER)}
