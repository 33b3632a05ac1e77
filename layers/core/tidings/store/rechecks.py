"""Makes the task that moves holds and schedules whose facts have changed."""

import secrets

from tidings import clock
from tidings.rules.task import Action, Task
from tidings.store import layout


def new(partition: str, *, recipient: str = "", epoch: int = 0, tenant: str | None = None, wait: float = 0) -> Task:
    """Returns a task for one recipient, or with none, for everyone. `tenant` narrows the schedules that it looks at."""
    # Each change has its own task, since a worker may be about to delete that of an earlier one.
    key, now = layout.task(partition, f"recheck#{secrets.token_hex(6)}"), clock.now()
    return Task.new(key, Action.RECHECK, now, recipient, {"tenant": tenant} if tenant else None, now + wait, epoch)
