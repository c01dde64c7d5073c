"""Scores stored input as the agent would live, and writes its alerts."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from anrad.agent.records import alert_record
from anrad.feeds.stored import StoredFeed
from anrad.model_format.errors import AnradError, tell
from anrad.model_format.storage import load
from anrad.runtime_c.scorer import Scorer


def replay(model_path: str, paths: Sequence[str], forced: str | None, alerts: str | None) -> int:
    stored = load(model_path, training=False)
    feed = StoredFeed.for_model(paths, stored.model, forced, tell)
    scorer = Scorer(stored.model, warn=tell)
    if alerts:
        feed.refuse_to_overwrite(alerts)
        if os.path.exists(alerts) and os.path.samefile(alerts, model_path):
            raise AnradError(f"{alerts}: this is the model; write alerts somewhere else")
    frames = raised = 0
    with open(alerts, "a", opener=_private) if alerts else nullcontext(sys.stdout) as log:
        for batch in feed:
            frames += len(batch.stream)
            for alert in scorer.score(batch).alerts:
                print(json.dumps(alert_record(alert, stored.digest)), file=log, flush=True)
                raised += 1
    tell(f"frames scored: {frames:,}; alerts: {raised:,}")
    return 0


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
