"""A batch's named columns to one matrix of values, in the order of a model's features."""

from collections.abc import Mapping, Sequence

import numpy as np

from anrad.model_format.arrays import F64
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Column, Labels, column_key
from anrad.model_format.model import EMPTY, FIRST_VALUE, MAX_VALUES, Feature
from anrad.runtime_c._native import lib
from anrad.runtime_c.native import pointer

# Unseen names get symbols of their own, so that a reason can quote them; past this many they
# share the next symbol.
MAX_NAMES = 2 * MAX_VALUES


class Encoder:
    """Numbers each categorical feature's names: the model's first, then others as they come."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        self.names = [list(feature.vocabulary) for feature in features]
        self._symbols = [
            {name: FIRST_VALUE + code for code, name in enumerate(names)} for names in self.names
        ]
        self._by_key = [
            {"": EMPTY} | {column_key(name): symbol for name, symbol in reversed(symbols.items())}
            for symbols in self._symbols
        ]

    def encode(self, columns: Mapping[str, Column], size: int) -> F64:
        values = np.empty((size, len(self._features)))
        for index, feature in enumerate(self._features):
            column = columns.get(feature.name)
            if column is None or isinstance(column, Labels) == feature.numeric:
                kind = "numbers" if feature.numeric else "names"
                raise InputError(f"the model needs a column of {kind} called {feature.name!r}")
            if isinstance(column, Labels):
                table = self._symbol_table(index, column)
                codes = pointer(np.ascontiguousarray(column.codes, np.int32).reshape(size))
                out = pointer(values) + index, len(self._features)
                lib.anrad_look_up(pointer(table), len(table), codes, size, *out)
            else:
                values[:, index] = column
        return values

    def _symbol_table(self, index: int, column: Labels) -> F64:
        symbols, by_key, names = self._symbols[index], self._by_key[index], self.names[index]
        table = np.array([*(symbols.get(name, 0) for name in column.names), EMPTY], np.float64)
        if table.all():
            return table
        is_new = (table == 0).take(column.codes, mode="wrap")
        for code in dict.fromkeys(column.codes[is_new].tolist()):
            name, symbol = column.names[code], FIRST_VALUE + len(names)
            table[code] = by_key.get(key := column_key(name), symbol)
            if key not in by_key and len(names) < MAX_NAMES:
                symbols[name] = by_key[key] = symbol
                names.append(name)
        return table
