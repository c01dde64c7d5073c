"""A scikit-learn outlier detector over the Python API. See docs/python.md."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from anrad.compiler.api import compile_arrays
from anrad.model_format.arrays import F64, I64, Array
from anrad.model_format.from_arrays import named_columns
from anrad.model_format.model import ModelFile
from anrad.runtime_c.api import Detector

_HELD_OUT_SHARE = 0.2


class AnradDetector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns from normal rows, in their order. As in scikit-learn, lower scores are stranger.

    `false_alarm_rate` is the share of new normal rows that `predict` should flag. `stream` and
    `context` name columns, which in an array are x0, x1 and so on.
    """

    def __init__(
        self,
        *,
        false_alarm_rate: float = 0.01,
        stream: str | None = None,
        context: str | None = None,
        categorical: Collection[str] = (),
        preset: str = "default",
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.stream, self.context = stream, context
        self.categorical, self.preset = categorical, preset

    def fit(self, X: Any, y: Any = None) -> Self:
        if not 0 <= self.false_alarm_rate <= 0.5:
            raise ValueError("false_alarm_rate must be from 0 to 0.5")
        columns = self._columns(X, is_first=True)
        rows = len(next(iter(columns.values())))
        if rows < 2:
            raise ValueError(f"the data has {rows} sample; give more")
        # Rows score too well under a model that has seen them, so the last ones set the offset.
        cut = int(rows * (1 - _HELD_OUT_SHARE))
        earlier = self._compiled({name: column[:cut] for name, column in columns.items()})
        held_out = self._scores(Detector(earlier), columns)[cut:]
        self.offset_ = float(np.quantile(held_out, self.false_alarm_rate, method="lower"))
        self.model_ = self._compiled(columns)
        self._detector = Detector(self.model_)
        return self

    def score_samples(self, X: Any) -> F64:
        check_is_fitted(self)
        return self._scores(self._detector, self._columns(X, is_first=False))

    def decision_function(self, X: Any) -> F64:
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> I64:
        return np.asarray(np.where(self.decision_function(X) < 0, -1, 1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in super().__getstate__().items() if name != "_detector"
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "model_" in state:
            self._detector = Detector(self.model_)

    def _columns(self, data: Any, is_first: bool) -> dict[str, Array]:
        if not hasattr(data, "columns"):
            data = check_array(data, dtype=None, ensure_all_finite=False)
        validate_data(self, data, reset=is_first, skip_check_array=True)
        given = list(named_columns(data).values())
        names = getattr(self, "feature_names_in_", (f"x{index}" for index in range(len(given))))
        columns = dict(zip(names, given, strict=True))
        if missing := {self.stream, self.context} - {None, *columns}:
            raise ValueError(f"there is no column {missing.pop()!r}")
        return columns

    def _roles(self, columns: dict[str, Array]) -> dict[str, Any]:
        roles = {"stream": self.stream, "context": self.context}
        return {role: columns[name] for role, name in roles.items() if name}

    def _compiled(self, columns: dict[str, Array]) -> ModelFile:
        features = {
            n: column for n, column in columns.items() if n not in (self.stream, self.context)
        }
        roles = self._roles(columns)
        return compile_arrays(features, categorical=self.categorical, preset=self.preset, **roles)

    def _scores(self, detector: Detector, columns: dict[str, Array]) -> F64:
        return -detector.score(columns, **self._roles(columns)).frames
