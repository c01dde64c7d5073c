"""Which contexts a model learns by themselves, and how much the new frames count in each."""

from anrad.compiler.detectors import ContextPlan, Earlier
from anrad.compiler.episode import FORGOTTEN_AGE, Episode, Trust, age_of
from anrad.compiler.store.frames import ContextFrames, FrameStore
from anrad.compiler.store.series import survey_series
from anrad.model_format.errors import AnradError
from anrad.model_format.model import MAX_CONTEXTS, TABLE, Context, Reading
from anrad.model_format.training import History

_FEWEST_FRAMES_OF_A_ROUTE = 10_000  # a network learns a smaller one badly


def plan_contexts(
    store: FrameStore, reading: Reading, earlier: Earlier | None, is_gauged: bool
) -> tuple[list[ContextPlan], tuple[Context, ...], tuple[History, ...]]:
    """The general context comes first. One that has long been idle is left out."""
    plans: list[ContextPlan] = []
    contexts, histories = [], []
    for name, frames, index in _candidates(store, reading, earlier):
        before, history, episode = 0, History(1), Episode()
        if earlier and index is not None:
            before, old = earlier.model.contexts[index].frames, earlier.training.histories[index]
            size = frames.count * old.episodes / before
            episode = Episode.after(earlier.trust, old.episodes, size, age_of(store.seconds))
            history = History(old.episodes + episode.weight * (not episode.is_accepted))
            if not frames.count:
                history = old._replace(idle=old.idle + (plans[0].episode.age if plans else 0))
        if history.idle <= FORGOTTEN_AGE or not plans:
            if earlier and index is not None:
                frames.series = earlier.model.contexts[index].series
            elif is_gauged:
                chunks = (chunk for _, chunk in frames.chunks())
                frames.series = survey_series(chunks, store.features, store.seconds is not None)
            plans.append(ContextPlan(name, frames, index, episode))
            contexts.append(Context(name, before + frames.count, frames.series))
            histories.append(history)
    return plans, tuple(contexts), tuple(histories)


def _candidates(
    store: FrameStore, reading: Reading, earlier: Earlier | None
) -> list[tuple[str, ContextFrames, int | None]]:
    old = {context.name: n for n, context in enumerate(earlier.model.contexts if earlier else ())}
    new = {name: frames.count for name, frames in store.contexts.items() if name and frames.count}
    general, only = 0 if old else None, next(iter(old or new), "")
    is_unattended = earlier is not None and earlier.trust is Trust.UNATTENDED
    if len(old) <= 1 and (new.get(only, 0) == store.general.count or is_unattended):
        return [(only, store.general, general)]
    fewest = 1 if reading.subject == TABLE else _FEWEST_FRAMES_OF_A_ROUTE
    names = {name for name, count in new.items() if count >= fewest and not is_unattended}
    names |= old.keys() - {""}
    if len(names) >= MAX_CONTEXTS:
        raise AnradError(f"the model would have more than {MAX_CONTEXTS - 1} contexts")
    named = [
        (name, store.contexts.get(name) or ContextFrames(store, MAX_CONTEXTS), old.get(name))
        for name in sorted(names)
    ]
    return [("", store.general, general), *named]
