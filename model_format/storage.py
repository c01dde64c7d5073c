"""Saving a model, and loading it with every check. See docs/model-format.md."""

import hashlib
import os
import struct
from typing import BinaryIO

from anrad.model_format import section
from anrad.model_format.atomic import PathName, write_atomically
from anrad.model_format.detectors import DETECTORS, format_of
from anrad.model_format.errors import (
    ChecksumError,
    ModelError,
    NotAModelError,
    SizeError,
    VersionError,
)
from anrad.model_format.model import Model, ModelFile
from anrad.model_format.validation import validate

MAGIC = b"\x89ANRAD\r\n"
VERSION = 2
MAX_FILE_BYTES = 4 << 30
_PREAMBLE = struct.Struct("<8sI4xQQ32x")  # magic, version, sizes of the two sections
_DIGEST_BYTES = 32
_READ_BYTES = 1 << 18


def save(stored: ModelFile, path: PathName, *, like: PathName | None = None) -> None:
    """Write a model. A failure or a crash leaves any old file whole. It gets that file's
    permissions, or those of `like`."""
    validate(stored.model)
    scoring = section.pack(stored.model)
    preamble = _PREAMBLE.pack(MAGIC, VERSION, len(scoring), len(stored.training))
    digest = hashlib.sha256(preamble)
    digest.update(scoring)
    digest.update(stored.training)
    mode = 0o640 if "effects" in stored.model.sections else 0o666  # it names files and addresses
    pieces = preamble, scoring, stored.training, digest.digest()
    write_atomically(path, *pieces, like=like, mode=mode)


def load(path: PathName, *, training: bool = True) -> ModelFile:
    """Read a model into memory. Scoring needs no `training` section; it is checked either way."""
    try:
        with open(path, "rb") as file:
            return _read(file, training)
    except OSError as error:
        raise ModelError(f"{path}: cannot read the model: {error.strerror}") from error
    except (NotAModelError, VersionError) as error:
        raise type(error)(f"{path}: {error}") from None
    except ModelError as error:
        raise type(error)(f"{path}: damaged model: {error}; copy or compile it again") from None


def _read(file: BinaryIO, keep_training: bool) -> ModelFile:
    preamble = file.read(_PREAMBLE.size)
    if not preamble.startswith(MAGIC):
        raise NotAModelError("not an anrad model; make one with anrad-compile")
    if len(preamble) < _PREAMBLE.size:
        raise SizeError("the file is cut short")
    _, version, scoring_size, training_size = _PREAMBLE.unpack(preamble)
    if not 1 <= version <= VERSION:
        raise VersionError(
            f"model format {version}, but this anrad reads formats 1 to {VERSION}; upgrade anrad"
        )
    declared = _PREAMBLE.size + scoring_size + training_size + _DIGEST_BYTES
    actual = os.fstat(file.fileno()).st_size
    if declared != actual:
        raise SizeError(f"the file has {actual} bytes and should have {declared}")
    if actual > MAX_FILE_BYTES:
        raise SizeError(f"the file is past the limit of {MAX_FILE_BYTES >> 30} GiB")

    scoring = file.read(scoring_size)
    digest = hashlib.sha256(preamble)
    digest.update(scoring)
    kept = []
    for start in range(0, training_size, _READ_BYTES):
        piece = file.read(min(_READ_BYTES, training_size - start))
        digest.update(piece)
        if keep_training:
            kept.append(piece)
    if file.read() != digest.digest():
        raise ChecksumError("the checksum does not match")

    if version == 1:
        from anrad.model_format.migrations.format_1 import migrate_model

        model, training = migrate_model(scoring, b"".join(kept))
    else:
        model, training = unpack_model(scoring), b"".join(kept)
    validate(model)
    return ModelFile(model, training, digest.hexdigest(), version)


def unpack_model(scoring: bytes) -> Model:
    """The section of a detector that this release lacks stays as bytes."""
    model = section.unpack(Model, scoring)
    sections = {
        name: section.unpack(format_of(name).Section, packed) if name in DETECTORS else packed
        for name, packed in model.sections.items()
    }
    return model._replace(sections=sections)
