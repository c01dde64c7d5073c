"""What a model is. These records are also the file's schema: see docs/model-format.md."""

from collections.abc import Sequence
from typing import NamedTuple

from anrad.model_format.arrays import F64, I16, U16, U32, U64
from anrad.model_format.envelopes import Envelope, envelope_bytes
from anrad.model_format.gauges import Gauges, gauge_bytes
from anrad.model_format.mixing import Mixing, mixing_bytes

# A feature's symbols. Any symbol past the last known one is a value that training never saw.
ABSENT = 0  # history that is not there yet
EMPTY = 1  # an empty cell
FIRST_VALUE = 2

# What the frames of a model are about. System calls are a table with one column.
TABLE, VEHICLES, CAN, PACKETS = SUBJECTS = "table", "vehicles", "can", "packets"

SCORE_ONE = 65535  # scores are integers, so that every back end can agree exactly

MAX_FEATURES = 2048
MAX_VALUES = 8000  # names or bins of one feature
MAX_WINDOW = 32
MAX_NETWORKS = 4096
MAX_LEXICONS = 8192
MAX_PARTS = 32
MAX_SUPPORTS = 8
MAX_SYMBOLS = 65535
MAX_KEY_SPACE = 2**63
MAX_BUCKETS = 4
MAX_PLACES = 32
MAX_CAPACITY = 2**60
MAX_WEIGHT = 32767 // (MAX_SUPPORTS + 1)  # a prior and every link add up within an int16


class Feature(NamedTuple):
    """A column: a number, or one of the names in `vocabulary`."""

    name: str
    numeric: bool
    vocabulary: tuple[str, ...] = ()
    unit: str = ""
    is_optional: bool = False  # an empty cell is then absent, and not judged


class Role(NamedTuple):
    """What a column of a table of positions holds, such as the latitude."""

    role: str
    column: str


class Fleet(NamedTuple):
    """What training found out about reports of positions."""

    interval: float  # seconds between a vehicle's reports
    speed_unit: float  # metres a second in one unit of a table's speed column
    latitude: float  # where the map is true to scale


class Reading(NamedTuple):
    """How input is read: a forced format, and the columns that are not features."""

    format: str | None = None
    stream: str | None = None
    time: str | None = None
    context: str | None = None
    subject: str = TABLE
    day_first: bool | None = None  # how 01/02/2027 is read; None if nothing has told
    roles: tuple[Role, ...] = ()
    fleet: Fleet | None = None


class Cell(NamedTuple):
    """One feature `lag` frames ago, with 2 ** `coarseness` neighbouring bins merged."""

    feature: int
    lag: int = 0
    coarseness: int = 0


class Lexicon(NamedTuple):
    """A key lexicon and the knowledge links into it.

    Symbol `t` is the combination of `parts` whose mixed-radix number is `keys[t]`. The links
    form one sparse matrix with a row for each symbol of each support, supports in order.
    """

    parts: tuple[Cell, ...]
    supports: tuple[Cell, ...]
    keys: U64
    priors: I16
    row_starts: U32
    targets: U16
    weights: I16
    references: I16  # the highest excitation for each combination of support symbols, or empty


class Bucket(NamedTuple):
    """Fills with each frame's score, loses `leak` a frame, and alerts above `capacity`."""

    leak: int
    capacity: int


class Place(NamedTuple):
    """What a stretch that begins at some place may do."""

    capacity: int
    forbidden: tuple[int, ...]  # symbols that alert at once if they are out of place in it


class Guard(NamedTuple):
    """Gives the last bucket a capacity for each place. For one feature of names."""

    symbols: int  # how many the feature has
    inputs: tuple[int, ...]  # symbols
    reach: int
    places: tuple[Place, ...]  # anywhere; then 1 to `reach` frames after each of `inputs`
    settling_frames: int  # without a stretch of any weight, before a stretch counts
    out_of_place: int  # a score
    calm_seconds: float  # without an overflow that end an incident


class Decision(NamedTuple):
    """How scores become alerts."""

    buckets: tuple[Bucket, ...]
    gate: int | None  # the paper's rule: a score above it fills one unit, any other none
    typical: int  # the mean held-out score
    calm_frames: int  # frames without an overflow that end an incident
    guard: Guard | None = None


class Network(NamedTuple):
    """Everything that scores one context."""

    context: str
    frames: int  # seen in training
    edges: tuple[F64, ...]  # for each feature; bin i is edges[i] <= value < edges[i + 1]
    lexicons: tuple[Lexicon, ...]
    decision: Decision
    mixing: Mixing | None = None  # in every network of a model of system calls
    gauges: Gauges | None = None  # in every network of a table with numbers


class Budget(NamedTuple):
    """False alarms, in alerts a day with a clock and alerts a million frames without."""

    clocked: bool
    wanted: float
    vouched: float  # upper 95% bound on the held-out rate

    @property
    def unit(self) -> str:
        return "a day" if self.clocked else "in a million frames"


class Launch(NamedTuple):
    parent: str
    program: str


class Binary(NamedTuple):
    program: str
    fingerprint: str


class Lineage(NamedTuple):
    """Which program started which in training, and from what files."""

    launches: tuple[Launch, ...]
    binaries: tuple[Binary, ...]


class Atlas(NamedTuple):
    """A model's envelopes, over features of their own."""

    features: tuple[Feature, ...]
    envelopes: tuple[Envelope, ...]
    weight: int | None = None  # the feature that says how much evidence a frame is, up to 1


class Model(NamedTuple):
    """The scoring section. `networks[0]` learned from all frames and serves unknown contexts."""

    reading: Reading
    features: tuple[Feature, ...]
    window: int
    networks: tuple[Network, ...]
    preset: str
    budget: Budget
    lineage: Lineage | None = None  # None if the input did not tell of programs
    atlas: Atlas | None = None


class ModelFile(NamedTuple):
    """A model with its packed training section, and its checksum once it has been loaded."""

    model: Model
    training: bytes = b""
    digest: str = ""


def symbol_counts(features: Sequence[Feature], edges: Sequence[F64]) -> list[int]:
    """Count each feature's known symbols."""
    return [
        FIRST_VALUE + (max(len(own_edges) - 1, 0) if feature.numeric else len(feature.vocabulary))
        for feature, own_edges in zip(features, edges, strict=True)
    ]


def radix(cell: Cell, counts: Sequence[int]) -> int:
    """Count the digits that a cell can contribute to a key."""
    values = counts[cell.feature] - FIRST_VALUE
    return FIRST_VALUE + -(-values >> cell.coarseness)


def frames_to_alert(decision: Decision) -> int | None:
    """Count the unseen frames that an alert takes anywhere; None if no input can raise one."""
    if decision.gate == SCORE_ONE:
        return None
    everywhere = decision.buckets[:-1] if decision.guard else decision.buckets
    rising = [bucket for bucket in everywhere if bucket.leak < SCORE_ONE]
    return min((b.capacity // (SCORE_ONE - b.leak) + 1 for b in rising), default=None)


def scoring_bytes(model: Model) -> int:
    envelopes = model.atlas.envelopes if model.atlas else ()
    return sum(map(table_bytes, model.networks)) + sum(map(envelope_bytes, envelopes))


def table_bytes(network: Network) -> int:
    """Add up the arrays that scoring loads."""
    size = sum(edges.nbytes for edges in network.edges) + sum(map(lexicon_bytes, network.lexicons))
    size += gauge_bytes(network.gauges) if network.gauges else 0
    return size + (mixing_bytes(network.mixing) if network.mixing else 0)


def lexicon_bytes(lexicon: Lexicon) -> int:
    return sum(field.nbytes for field in lexicon if not isinstance(field, tuple))
