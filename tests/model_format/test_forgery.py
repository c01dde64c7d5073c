"""Files that are wrong under a valid checksum."""

import hashlib
import struct

import msgpack
import numpy as np
import pytest

from anrad.model_format import section
from anrad.model_format.detectors.confabulation import Cell
from anrad.model_format.errors import AnradError, MalformedError
from anrad.model_format.model import Context, Threshold
from anrad.model_format.storage import load
from anrad.model_format.training import pack_training, unpack_training
from anrad.runtime_c.api import Detector
from support.data import machine_rows
from support.models import first, with_first


def sealed(path, scoring):
    body = struct.pack("<8sIIQQ32x", b"\x89ANRAD\r\n", 2, 0, len(scoring), 0) + scoring
    path.write_bytes(body + hashlib.sha256(body).digest())
    return path


def with_header(scoring, change):
    end = 8 + int.from_bytes(scoring[:8], "little")
    header = msgpack.unpackb(scoring[8:end])
    change(header)
    packed = msgpack.packb(header)
    front = struct.pack("<Q", len(packed)) + packed
    return front + bytes(-len(front) % 64) + scoring[end + -end % 64 :]


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


LEXICON_FORGERIES = {
    "number of parts": lambda _: {"parts": ()},
    "cell's feature": lambda _: {"parts": (Cell(4),)},
    "cell's lag": lambda _: {"supports": (Cell(0, 6),)},
    "cell's coarseness": lambda _: {"parts": (Cell(1, 0, 40),)},
    "key space": lambda _: {"parts": (Cell(1),) * 20},
    "number of supports": lambda _: {"supports": (Cell(0),) * 9},
    "support is coarsened": lambda _: {"supports": (Cell(1, 0, 1),)},
    "keys must rise": lambda lexicon: {"keys": lexicon.keys[::-1]},
    "a key is": lambda lexicon: {"keys": changed(lexicon.keys, -1, 10**9)},
    "needs a prior": lambda lexicon: {"priors": lexicon.priors[1:]},
    "a prior is": lambda lexicon: {"priors": changed(lexicon.priors, 0, 30000)},
    "needs a row": lambda lexicon: {"row_starts": lexicon.row_starts[1:]},
    "cover the links": lambda lexicon: {"row_starts": changed(lexicon.row_starts, 3, 10**6)},
    "needs a weight": lambda lexicon: {"weights": lexicon.weights[1:]},
    "link's weight": lambda lexicon: {"weights": changed(lexicon.weights, 0, -1)},
    "link's target": lambda lexicon: {"targets": changed(lexicon.targets, -1, 60000)},
    "targets must rise": lambda lexicon: {"targets": lexicon.targets * 0},
    "references must be whole": lambda _: {"references": np.zeros(3, np.int16)},
}
NETWORK_FORGERIES = {
    "needs its bin edges": lambda network: {"edges": network.edges[1:]},
    "number of bin edges": lambda network: {"edges": (network.edges[1],) * 4},
    "finite and rise": lambda network: {"edges": tuple(edges[::-1] for edges in network.edges)},
    "number of lexicons": lambda _: {"lexicons": ()},
    "typical score": lambda _: {"typical": 2**20},
    "number of calls": lambda _: {"calls": np.ones(3, np.int64)},
}


def network_place(header):
    return header["sections"]["confabulation"]


HEADER_FORGERIES = {
    "the window": lambda header: header.update(window=0),
    "should be of type int": lambda header: header.update(window="6"),
    "should have the fields": lambda header: header.pop("window"),
    "number of contexts": lambda header: header.update(contexts=[]),
    "stands twice": lambda header: header["features"][1].update(name="gear"),
    "false-alarm rate": lambda header: header["budget"].update(vouched=float("nan")),
    "not an offset and a length": lambda header: header["sections"].update(confabulation=[0]),
    "outside the file": lambda header: network_place(header).__setitem__(1, 2**60),
    "misaligned": lambda header: network_place(header).__setitem__(0, 1001),
    "overlaps": lambda header: header["thresholds"].append(header["thresholds"][0]),
}


@pytest.mark.parametrize("rule", [*LEXICON_FORGERIES, *NETWORK_FORGERIES])
def test_forged_tables_are_refused(machine_model, tmp_path, rule):
    network = first(machine_model.model)
    if rule in LEXICON_FORGERIES:
        lexicon = network.lexicons[1]
        network = network._replace(lexicons=(lexicon._replace(**LEXICON_FORGERIES[rule](lexicon)),))
    else:
        network = network._replace(**NETWORK_FORGERIES[rule](network))
    model = with_first(machine_model.model, network)
    with pytest.raises(MalformedError, match=rule):
        load(sealed(tmp_path / "forged", section.pack(model)))
    with pytest.raises(MalformedError, match=rule):
        Detector(machine_model._replace(model=model))


@pytest.mark.parametrize("rule", HEADER_FORGERIES)
def test_a_forged_header_is_refused(machine_model, tmp_path, rule):
    scoring = with_header(section.pack(machine_model.model), HEADER_FORGERIES[rule])
    with pytest.raises(MalformedError, match=rule):
        load(sealed(tmp_path / "forged", scoring))


@pytest.mark.parametrize("header", [b"", b"\xc1", b"\x91" * 5000, b"\xdd\xff\xff\xff\xff"])
def test_a_header_that_is_not_msgpack_is_refused(tmp_path, header):
    with pytest.raises(MalformedError, match="header"):
        load(sealed(tmp_path / "forged", struct.pack("<Q", len(header)) + header))


@pytest.mark.filterwarnings("ignore:the model's detector .* is left out")
def test_random_forgeries_are_refused_or_score_within_range(machine_model, tmp_path):
    random, rows = np.random.default_rng(0), machine_rows(60, seed=1)
    rows["speed"][30:] *= 3
    scoring, refused = section.pack(machine_model.model), 0
    for _ in range(1500):
        forged = bytearray(scoring)
        forged[random.integers(len(forged))] = random.integers(256)
        try:
            frames = Detector(load(sealed(tmp_path / "forged", forged))).score(rows).frames
        except AnradError:
            refused += 1
        else:
            assert 0 <= frames.min() <= frames.max() <= 1
    assert 0 < refused < 1500


JUDGE_FORGERIES = {
    "readout": lambda _: {"readout": 3},
    "number of roots": lambda _: {"roots": -1},
    "doubt": lambda _: {"doubt": 2**40},
    "number of prototypes": lambda _: {"terms": np.zeros(1025, np.float32)},
    "symbols must rise": lambda judge: {"symbols": judge.symbols[::-1]},
    "judge's symbol is": lambda _: {"ignored": np.array([512], np.uint16)},
    "needs a relevance": lambda judge: {"relevance": judge.relevance[1:]},
    "prototypes must be whole": lambda judge: {"prototypes": judge.prototypes[1:]},
    "figure is out of range": lambda judge: {"prototypes": changed(judge.prototypes, 0, np.nan)},
}
MIXING_FORGERIES = {
    "count of calls": lambda mixing: {"calls": mixing.calls[1:]},
    "square roots": lambda mixing: {"shares": mixing.kinds},
    "weight of attacks": lambda _: {"attack_weight": np.nan},
}


@pytest.mark.parametrize("rule", [*JUDGE_FORGERIES, *MIXING_FORGERIES])
def test_forged_judges_of_mixes_are_refused(service_model, tmp_path, rule):
    mixing = first(service_model.model, "rsrng")
    if rule in JUDGE_FORGERIES:
        mixing = mixing._replace(kinds=mixing.kinds._replace(**JUDGE_FORGERIES[rule](mixing.kinds)))
    else:
        mixing = mixing._replace(**MIXING_FORGERIES[rule](mixing))
    with pytest.raises(MalformedError, match=rule):
        load(
            sealed(
                tmp_path / "forged", section.pack(with_first(service_model.model, mixing, "rsrng"))
            )
        )


@pytest.mark.parametrize(
    "rule", ["each context needs", "threshold is out of range", "has no network"]
)
def test_sections_and_thresholds_that_do_not_fit_are_refused(service_model, tmp_path, rule):
    model = service_model.model
    forged = {
        "each context needs": {"contexts": (*model.contexts, Context("other", 1))},
        "threshold is out of range": {
            "thresholds": (Threshold("rsrng", "shares", np.array([np.nan])),)
        },
        "has no network": {"sections": {"rsrng": model.sections["rsrng"]}},
    }[rule]
    with pytest.raises(MalformedError, match=rule):
        load(sealed(tmp_path / "forged", section.pack(model._replace(**forged))))


def with_whole_mixes(states, change):
    whole, *others = states["rsrng"].samples[0]
    return {
        "rsrng": states["rsrng"]._replace(samples=((whole._replace(**change(whole)), *others),))
    }


def with_more_calls_than_a_mix_holds(states):
    return with_whole_mixes(states, lambda kept: {"counts": changed(kept.counts, 0, 9000)})


def with_a_mix_of_no_weight(states):
    return with_whole_mixes(states, lambda kept: {"weights": kept.weights * 0})


def with_a_link_beyond_certainty(states):
    known, *others = states["confabulation"].knowledge[0]
    known = known._replace(links=known.links._replace(means=known.links.means + 1e6))
    return {"confabulation": states["confabulation"]._replace(knowledge=((known, *others),))}


@pytest.mark.parametrize(
    "forge",
    [
        with_more_calls_than_a_mix_holds,
        with_a_mix_of_no_weight,
        with_a_link_beyond_certainty,
    ],
)
def test_a_forged_training_section_is_refused(service_model, forge):
    training = unpack_training(service_model.training, service_model.model)
    forged = training._replace(states=training.states | forge(training.states))
    with pytest.raises(MalformedError, match="training section"):
        unpack_training(pack_training(forged), service_model.model)


@pytest.mark.parametrize("role", ["time", "latitude", "longitude"])
def test_a_model_of_vehicles_that_lacks_a_role_is_refused(fleet_model, tmp_path, role):
    model = load(fleet_model).model
    roles = tuple(entry for entry in model.reading.roles if entry.role != role)
    forged = model._replace(reading=model.reading._replace(roles=roles))
    with pytest.raises(MalformedError, match="a clock and a place"):
        load(sealed(tmp_path / "forged", section.pack(forged)))
