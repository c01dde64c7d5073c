"""Opens the best live feed that this host permits."""

import shutil
from collections.abc import Callable, Sequence

from anrad.feeds.calls.kernel_feed import KernelFeed
from anrad.feeds.calls.kernel_probe import ProbeError
from anrad.feeds.live.targets import LiveFeed, Target
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import Batch


def open_live(targets: Sequence[Target], warn: Callable[[str], None]) -> LiveFeed[Batch]:
    for target in targets:
        if target.command and not shutil.which(target.command[0]):
            raise AnradError(f"{target.command[0]}: no such command")
    try:
        return KernelFeed(targets)
    except ProbeError as error:
        # strace slows each call a hundredfold, which must never happen to a running service.
        if len(targets) > 1 or not targets[0].command:
            raise
        warn(f"{error}. Tracing with strace instead, which slows the command a lot")
    from anrad.feeds.calls.strace_feed import StraceFeed

    return StraceFeed(targets[0])
