"""Takes a self-test's steps side by side. A step is a generator that yields whenever it has to wait."""

import time
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, NamedTuple, TypeVar

from tidings.client import ApiError, Client, TidingsError
from tidings.client.operating_results import Selftest
from tidings.rules import selftest

_PAUSE = 1
"""Seconds between looks. One step starts at each, since SES's sandbox takes one email a second."""
T = TypeVar("T")


class Trouble(NamedTuple):
    detail: str
    advice: str


class Failed(Exception):
    def __init__(self, detail: str, advice: str) -> None:
        self.trouble = Trouble(detail, advice)


class Skipped(Exception):
    """Its text says why."""


Waiting = Generator[Trouble, None, T]
"""Yields what to report if the time runs out during this wait."""


class Outcome(NamedTuple):
    step: str
    status: Literal["passed", "failed", "skipped"]
    detail: str
    advice: str | None = None


@dataclass
class Run:
    client: Client
    id: str
    started: Selftest
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    _started_here: float = field(default_factory=lambda: time.time())

    @property
    def now(self) -> datetime:
        """Returns the time on the service's clock, which this machine's may not agree with."""
        return self.started.now + timedelta(seconds=time.time() - self._started_here)

    def user(self, role: str = "reader") -> str:
        return selftest.user_id(self.id, role)

    def channel(self, preferred: str) -> str:
        """Returns the preferred one of `email` and `inbox`, or the other if that one cannot be tested."""
        return next(each for each in (preferred, "inbox", "email") if each not in self.started.obstacles)

    def require(self, *parts: str) -> None:
        for part in parts:
            if why_not := self.started.obstacles.get(part):
                raise Skipped(why_not)

    def look_at(self, function: str, queue: str | None = None) -> str:
        """Returns the advice for a function that has not done its part."""
        stack = self.started.stack
        trigger = f"Check that its trigger on the queue {stack}-{queue} is enabled, and look" if queue else "Look"
        return f"Suspect the {function} function. {trigger} for errors in the log group /tidings/{stack}."


def take(run: Run, steps: Mapping[str, Callable[[Run], Waiting[str]]], timeout: float) -> Generator[Outcome]:
    """Yields each step's outcome as it ends. Each has `timeout` seconds from its own start."""
    unstarted, running = list(steps), dict[str, tuple[Waiting[str], float]]()
    try:
        while unstarted or running:
            if unstarted:
                name = unstarted.pop(0)
                running[name] = (steps[name](run), time.time() + timeout)
            for name, (step, deadline) in list(running.items()):
                if outcome := _advance(run, name, step, is_last=time.time() >= deadline, timeout=timeout):
                    running.pop(name)[0].close()
                    run.outcomes[name] = outcome
                    yield outcome
            time.sleep(_PAUSE if running else 0)
    finally:
        for step, _ in running.values():
            step.close()


def _advance(run: Run, name: str, step: Waiting[str], is_last: bool, timeout: float) -> Outcome | None:
    try:
        detail, advice = next(step)
    except StopIteration as end:
        return Outcome(name, "passed", end.value)
    except Skipped as skipped:
        return Outcome(name, "skipped", str(skipped))
    except Failed as failed:
        return Outcome(name, "failed", *failed.trouble)
    except ApiError as error:
        return Outcome(name, "failed", f"The API refused a request: {error}", run.look_at("intake or api"))
    except TidingsError as error:
        return Outcome(name, "failed", str(error), "Check this machine's connection, and run the self-test again.")
    return Outcome(name, "failed", f"After {timeout:g} s, {detail}", advice) if is_last else None
