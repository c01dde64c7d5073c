"""Alerts as Elastic Common Schema records. See docs/alerts.md."""

import time
from datetime import UTC, datetime
from typing import Any

from anrad.model_format.errors import printable
from anrad.runtime_c.scorer import Alert

Record = dict[str, Any]

_ECS_VERSION = "8.11.0"
_SEVERITY_NUMBERS = {"low": 21, "medium": 47, "high": 73}  # as Elastic's own detection rules
_YEAR_9999 = 253_370_764_800


def alert_record(alert: Alert, model_digest: str) -> Record:
    reason = "; ".join(reason.text for reason in alert.reasons)
    stream = f"{alert.stream.name} ({alert.context})" if alert.context else alert.stream.name
    message = (
        f"{alert.severity}: stream {stream}, rows {alert.first_row} to {alert.last_row}: "
        f"score {alert.score:.3f} over threshold {alert.threshold:.3f} "
        f"(usually {alert.typical:.3f}): {reason}"
    )
    now = _timestamp(time.time())
    times = {"start": _timestamp(alert.first_time), "end": _timestamp(alert.last_time)}
    return {
        "@timestamp": times["end"] or now,
        "message": printable(message),
        "ecs": {"version": _ECS_VERSION},
        "event": {
            "kind": "alert",
            "category": ["intrusion_detection"],
            "type": ["info"],
            "module": "anrad",
            "created": now,
            "severity": _SEVERITY_NUMBERS[alert.severity],
            "reason": printable(reason),
            **{name: moment for name, moment in times.items() if moment},
        },
        "log": {"file": {"path": printable(alert.stream.file)}},
        "anrad": {
            "model": model_digest,
            "stream": printable(alert.stream.name),
            "context": alert.context,
            "severity": alert.severity,
            "score": round(alert.score, 6),
            "threshold": round(alert.threshold, 6),
            "frames": {
                "count": alert.frames,
                "first": alert.first_row,
                "last": alert.last_row,
                "worst": alert.worst_row,
            },
            "reasons": [r._replace(score=round(r.score, 6))._asdict() for r in alert.reasons],
        },
    }


def _timestamp(seconds: float) -> str | None:
    if not 0 <= seconds < _YEAR_9999:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
