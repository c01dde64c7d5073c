"""Learns what each program touches, and how many files in a second."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from anrad.compiler.calibration.held_out import Signal
from anrad.compiler.detectors import DetectorLearner, Task
from anrad.compiler.detectors.effects.fleet import for_any_host, with_own_names
from anrad.compiler.detectors.effects.generalisation import ALL_BLOCKS
from anrad.compiler.detectors.effects.observations import Observation, Observations
from anrad.compiler.detectors.effects.profile import learn_profile, rules_of
from anrad.compiler.episode import FORGOTTEN_AGE
from anrad.compiler.settings import Settings
from anrad.model_format.arrays import Array
from anrad.model_format.detectors.effects import (
    MAX_RULES,
    NAME,
    NEW_EFFECT,
    PACES,
    Allowance,
    Profile,
    Rule,
    Section,
    State,
)
from anrad.model_format.effects import PACED
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import Batch, is_calls
from anrad.model_format.model import Feature
from anrad.model_format.objects import Sensitivity
from anrad.model_format.patterns import literal
from anrad.runtime_c.alerting.buckets import OVERFLOW
from anrad.runtime_c.native import Frames

# Twice the load is no burst, and neither is a page with all its pictures.
_FEWEST_FILES, _PACE_CLEARANCE = 150, 3.0
_SIGNALS = (
    Signal(NEW_EFFECT, floor=0.5, is_switch=True, is_firm=True),
    *(Signal(name, _FEWEST_FILES, _PACE_CLEARANCE, is_firm=True) for name in PACES),
)


class Learner(DetectorLearner):
    def __init__(self, section: Section | None) -> None:
        super().__init__(section)
        self._seen = Observations()

    @staticmethod
    def serves(features: Sequence[Feature], settings: Settings) -> bool:
        return is_calls(features) and settings.has_effects

    def add(self, batch: Batch, frames: Frames, is_attack: bool) -> None:
        if not is_attack:
            self._seen.add(batch, frames)

    def close(self) -> None:
        self._seen.close()

    def learn(self, task: Task) -> tuple[Section, State] | None:
        if not (self.section or self._seen.programs):
            return None  # the input has no arguments
        ages, by_program = self._earlier_ages(task), defaultdict(list)
        misses: list[Observation] = []
        if self._seen.programs:
            fast = self._seen.cut(task.plans[0].frames.folds, _FEWEST_FILES / _PACE_CLEARANCE)
            for observation in with_own_names(self._seen.all, task.hosts):
                by_program[observation.program].append(observation)
            for plan in task.plans:
                is_new = plan.name not in ages and plan.episode.is_unattended
                if plan.name in self._seen.programs and not is_new:
                    known = ages.setdefault(plan.name, {})
                    misses += _update(known, by_program[plan.name], task, plan.episode.age)
            self._survey(task, misses, *fast)
        profiles = [
            Profile(plan.name, tuple(sorted(ages[plan.name])))
            for plan in task.plans
            if plan.name in ages
        ]
        idle = [ages[program][rule] for program, rules in profiles for rule in rules]
        if len(idle) > MAX_RULES:
            raise AnradError(f"the programs touch more than {MAX_RULES:,} kinds of object")
        return Section(tuple(profiles)), State(np.array(idle, np.float32))

    def _earlier_ages(self, task: Task) -> dict[str, dict[Rule, float]]:
        if not task.earlier:
            return {}
        idle = iter(task.earlier.training.states[NAME].idle.tolist())
        return {
            program: dict(zip(rules, idle, strict=False))
            for program, rules in self.section.profiles
        }

    def _survey(self, task: Task, misses: list[Observation], fast: Array, blocks: Array) -> None:
        # What is new within one second is one alert.
        firsts = {(o.program, o.time // 1 if o.time == o.time else o.row >> 10): o for o in misses}
        bursts = [self._seen.all[index] for index in fast["index"].tolist()]
        programs = np.array([o.program for o in (*firsts.values(), *bursts)], object)
        peaks = np.zeros(len(programs), OVERFLOW)
        new, paced = peaks[: len(firsts)], peaks[len(firsts) :]
        fields = ["first_row", "first_time", "context", "level"]
        new[fields] = [(o.row, o.time, o.blocks.bit_length() - 1, 1) for o in firsts.values()] or 0
        paced[fields] = list(zip(fast["row"], fast["time"], blocks, fast["pace"], strict=True)) or 0
        paced["signal"] = paced["cause"] = [1 + PACED.index(o.rule.access) for o in bursts]
        new["cause"] = len(_SIGNALS) + np.arange(len(new))
        peaks[["last_row", "last_time"]], peaks["frames"] = peaks[["first_row", "first_time"]], 1
        for context, plan in enumerate(task.plans):
            if not context or plan.name in self._seen.programs:
                is_its = (programs == plan.name) | ((peaks["signal"] > 0) & (not context))
                task.held_out.survey(NAME, context, _SIGNALS).add(peaks[is_its])


def _update(
    ages: dict[Rule, float], seen: Iterable[Observation], task: Task, age: float
) -> list[Observation]:
    """Age a program's rules, and add new ones. Give what held-out blocks found."""
    allowance, episode, new = Allowance(ages), task.plans[0].episode, []
    sensitivity = Sensitivity(task.settings.sensitive)
    for rule in ages:
        ages[rule] += age
    for observation in seen:
        access, path = observation.rule.access, observation.example
        if not observation.is_exact and sensitivity.matters(access, path):
            observation = replace(observation, rule=Rule(access, literal(path)), is_exact=True)
        used = list(observation.rules_in(allowance))
        ages |= dict.fromkeys(used, 0.0)
        new += [observation] * (not used)
    for rule in [rule for rule, idle in ages.items() if idle > FORGOTTEN_AGE]:
        del ages[rule]
    if episode.is_unattended:
        return []
    misses: list[Observation] = []
    if not episode.is_accepted:
        rules, misses = learn_profile(for_any_host(new, task.hosts))
    elif task.settings.widens_accepted:
        rules = rules_of(replace(observation, blocks=ALL_BLOCKS) for observation in new)
    else:
        rules = {observation.rule for observation in new}
    ages |= dict.fromkeys(rules, 0.0)
    return misses
