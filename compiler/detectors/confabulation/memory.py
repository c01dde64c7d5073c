"""A lexicon's knowledge across updates: equation 6, slow fading, and a bound on its size."""

from collections.abc import Sequence

import numpy as np

from anrad.compiler.detectors.confabulation.knowledge import excitation_scale
from anrad.compiler.detectors.confabulation.structure import Node
from anrad.compiler.detectors.confabulation.tally import MAX_LINKS, joined, with_symbols
from anrad.compiler.episode import Episode, presence
from anrad.compiler.store.sampling import strongest
from anrad.model_format.arrays import I16, I64
from anrad.model_format.detectors.confabulation import MAX_SYMBOLS, Facts, Knowledge, Lexicon, radix

_FAINTEST = 0.02  # of a fact's presence


def remember(old: Knowledge | None, new: Knowledge, episode: Episode, room: int) -> Knowledge:
    """Merge an episode in. It grows to `room` links, or to twice the largest episode."""
    if old is None:
        return new
    keys, symbol_places, pairs, pair_places = joined([old, new])
    priors = _merged(old.priors, new.priors, symbol_places, len(keys), episode)
    links = _merged(old.links, new.links, pair_places, len(pairs), episode)

    def kept(facts: Facts, among: I64, most: int, sizes: tuple[int, int]) -> I64:
        left = presence(facts.episodes, facts.idle)[among]
        among, left = among[left >= _FAINTEST], left[left >= _FAINTEST]
        most = min(max(room, sizes[0], 2 * sizes[1]), most)
        return among[strongest(most, -facts.idle[among], left * facts.episodes[among])]

    symbols = kept(priors, np.arange(len(keys)), MAX_SYMBOLS, (len(old.keys), len(new.keys)))
    among, pairs = with_symbols(pairs, len(keys), symbols)
    chosen = kept(links, among, MAX_LINKS, (len(old.pairs), len(new.pairs)))
    return Knowledge(
        keys[symbols],
        Facts._make(column[symbols] for column in priors),
        pairs[among.searchsorted(chosen)],
        Facts._make(column[chosen] for column in links),
    )


def _merged(old: Facts, new: Facts, places: Sequence[I64], size: int, episode: Episode) -> Facts:
    means, episodes, idle = np.zeros((3, size), np.float32)
    earlier, seen = places
    means[earlier], episodes[earlier] = old.means, old.episodes
    idle[earlier], idle[seen] = old.idle + episode.age * new.episodes.max(initial=1), 0
    before, known = episodes[seen], means[seen]
    if episode.is_accepted:  # it has to count at once, and must weaken nothing
        merged = np.maximum(known, (known + new.means) / 2)
    else:
        weights = episode.weight * new.episodes
        merged = (known * before + new.means * weights) / (before + weights)
    means[seen] = np.where(before > 0, merged, new.means)
    episodes[seen] = np.maximum(episode.attested(before, new.episodes), episode.first_attestation)
    return Facts(means, episodes, idle)


def renumbered(known: Knowledge, node: Node, old: Sequence[int], new: Sequence[int]) -> Knowledge:
    """Give keys and rows as they are once features have `new` counts of symbols. Orders hold."""
    rest, keys, place = known.keys.astype(np.int64), np.zeros(len(known.keys), np.int64), 1
    for part in reversed(node.parts):
        rest, digits = np.divmod(rest, radix(part, old))
        keys, place = keys + digits * place, place * radix(part, new)
    features = [support.feature for support in node.supports]
    added = np.cumsum([0, *(new[feature] - old[feature] for feature in features)])
    row_ends = np.cumsum([old[feature] for feature in features])
    support = row_ends.searchsorted(known.pairs // max(len(keys), 1), "right")
    pairs = known.pairs + added[support] * len(keys)
    return known._replace(keys=keys.astype(np.uint64), pairs=pairs)


def build_lexicon(
    known: Knowledge, node: Node, counts: Sequence[int], p0: float, gap: float
) -> Lexicon:
    """Round knowledge to the runtime's integers."""

    def rounded(facts: Facts) -> I16:
        faded = facts.means
        if facts.idle.any():
            faded = faded * presence(facts.episodes, facts.idle)
        return np.asarray(np.rint(excitation_scale(p0, gap) * faded), np.int16)

    rows, targets = np.divmod(known.pairs, max(len(known.keys), 1))
    all_rows = np.arange(sum(counts[support.feature] for support in node.supports) + 1)
    weights = rounded(known.links)
    kept = weights > 0
    return Lexicon(
        node.parts,
        node.supports,
        known.keys,
        rounded(known.priors),
        np.searchsorted(rows[kept], all_rows).astype(np.uint32),
        targets[kept].astype(np.uint16),
        weights[kept],
        np.zeros(0, np.int16),
    )
