"""Defines a task, which is work that must happen even if the function that asked for it dies."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field

from tidings.rules.record import Key, Record
from tidings.rules.schedule import HORIZON
from tidings.rules.values import MINUTE, OR_NEWER

RECOVERY = 3 * MINUTE
"""How long after its time a task's message counts as lost: the worker's timeout plus the scheduler's horizon."""
AT_ONCE = 0.0
"""A task answers this as its next time if it stopped only to let other work have a turn."""


class Action(StrEnum):
    FAN_OUT = "fan_out"
    FAN_OUT_RANGE = "fan_out_range"
    SWEEP = "sweep"
    DRAIN = "drain"
    WIPE = "wipe"
    PUBLISH = "publish"
    RECHECK = "recheck"
    RECHECK_NEW = "recheck_new"
    DELETE_FILES = "delete_files"
    RECUR = "recur"
    CALL_OFF = "call_off"
    BACKFILL = "backfill"
    POLL = "poll"
    END_SELFTEST = "end_selftest"
    VISIT = "visit"


class Task(Record):
    """A task is stored with the change that needs it, and stays in the due index until the worker finishes it."""

    action: Annotated[Action, OR_NEWER]
    argument: str = ""
    details: dict[str, Any] = Field(default_factory=dict)
    created_at: float
    due_at: float
    wake_at: float
    """When the scheduler steps in. It is later than `due_at` while a queue message is on its way."""
    runs: int = 0

    @classmethod
    def new(
        cls,
        key: Key,
        action: Action,
        now: float,
        argument: str = "",
        details: dict[str, Any] | None = None,
        due_at: float | None = None,
        epoch: int = 0,
    ) -> "Task":
        due_at = max(due_at or now, now)
        task = cls(
            key=key,
            epoch=epoch,
            action=action,
            argument=argument,
            details=details or {},
            created_at=now,
            due_at=due_at,
            wake_at=due_at,
        )
        if due_at <= now + HORIZON:
            task.expect_message(now)
        return task

    @property
    def expects_message(self) -> bool:
        return self.wake_at > self.due_at

    def expect_message(self, now: float) -> None:
        """Notes that a queue message is about to be sent, so that the scheduler steps in only if it is lost."""
        self.wake_at = max(self.due_at, now) + RECOVERY

    def run_again(self, at: float) -> None:
        self.due_at = self.wake_at = at
        self.runs += 1
