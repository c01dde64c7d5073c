"""How well scores rank what is anomalous above what is normal. Equal scores count as one step."""

from typing import Any

import numpy as np

from anrad.model_format.arrays import Array, Bool, firsts

FALSE_ALARM_RATES = 0.001, 0.01, 0.05
_CURVE_POINTS = 400


def ranking(scores: Array, is_anomalous: Bool) -> dict[str, Any]:
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.roll(firsts(scores[order]), -1))
    hits = np.append(0, is_anomalous[order].cumsum()[ends])
    flagged = np.append(0, ends + 1)
    detection, false_alarms = hits / hits[-1], (flagged - hits) / (flagged[-1] - hits[-1])
    along = detection + false_alarms
    shown = np.unique(along.searchsorted(np.linspace(0, 2, _CURVE_POINTS)).clip(max=len(along) - 1))
    return {
        "roc_auc": float(np.trapezoid(detection, false_alarms)),
        "average_precision": float(np.diff(detection) @ (hits[1:] / flagged[1:])),
        "detection_at": {
            f"{rate:.1%}": float(detection[false_alarms <= rate].max())
            for rate in FALSE_ALARM_RATES
        },
        "roc": np.column_stack([false_alarms, detection])[shown].round(5).tolist(),
    }
