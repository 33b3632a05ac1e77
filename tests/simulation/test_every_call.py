"""Each main flow, run once for every place where a function can die in it."""

import itertools
import random

import pytest

from tests.simulation.actors import Actors
from tests.simulation.catalog import DAY
from tests.simulation.faults import WRITES
from tests.simulation.flows import BUSY, FLOWS, SCALING_OUT, status_events
from tests.simulation.judge import judge
from tests.simulation.stage import Director, Stage


class CrashAt(Director):
    """Counts the places: before each call, and after each write. After a read is no different from before it."""

    def __init__(self, place):
        self.places_to_go, self.struck = place, None

    def fault_for(self, call):
        for fault in ("crash_before", "crash_after")[: 1 + (call.operation in WRITES)]:
            self.places_to_go -= 1
            if self.places_to_go == -1:
                self.struck = f"{fault} {call.operation} in {call.stage.invocation.function}"
                return fault
        return None


@pytest.mark.parametrize("flow", FLOWS, ids=lambda flow: flow.__name__)
@pytest.mark.slow
def test_a_crash_at_any_call_breaks_no_guarantee(flow):
    """Each run starts at the same time of day with the same seed, and so makes the same calls up to its crash."""
    options = {"status_events": flow is status_events, "shards": 1 + (flow in SCALING_OUT), "is_busy": flow in BUSY}
    with Stage(seed=0, **options) as stage:
        for place in itertools.count():
            random.seed(0)
            actors, began, stage.director = Actors(stage), stage.now, Director()
            for _ in flow(stage, actors):
                stage.director = CrashAt(place)
            stage.run_until(began + DAY)
            assert judge(stage, actors).violations == [], stage.director.struck
            if not stage.director.struck:
                assert flow not in (*SCALING_OUT, *BUSY) or stage.hand_offs
                break
            stage.clear()
    print(f"{flow.__name__}: {place} crashes")
    assert place > 5
