"""Moves holds and schedules whose facts have changed: a user's zone, quiet hours or digests, or their defaults."""

import secrets
from functools import partial

from tidings import clock
from tidings.clock import Deadline
from tidings.parallel import in_parallel
from tidings.pipeline.chains import origins, walk
from tidings.pipeline.chains.case import Case
from tidings.pipeline.chains.commit import change, change_all, commit, enqueue
from tidings.pipeline.service import Service
from tidings.rules import checks, schedule
from tidings.rules.chain import Chain
from tidings.rules.profile import Profile
from tidings.rules.task import Action, Task
from tidings.rules.user import User
from tidings.rules.vocabulary import Reason
from tidings.store import layout, queries, rechecks, tenants


def tasks_for(before: Profile, after: Profile) -> list[Task]:
    """Returns the task that must be stored with this change of a profile, if it needs one."""

    def clock_of(profile: Profile) -> object:
        scopes = {"": profile.preferences, **profile.by_tenant}
        times = {tenant: (each.timezone, each.quiet_hours, each.digests) for tenant, each in scopes.items()}
        user = profile.user or User()
        return user.timezone, user.shared, {tenant: chosen for tenant, chosen in times.items() if any(chosen)}

    return [] if clock_of(before) == clock_of(after) else [_task_for(after.key.partition, after.epoch)]


def expect_new(service: Service, recipients: list[str]) -> None:
    """Stores one task for all the new users of a batch. Call it first: the task waits until they have been stored."""
    if recipients:
        key, now = layout.task(f"new#{secrets.token_hex(8)}", "recheck"), clock.now()
        details = {"recipients": recipients}
        commit(service, Task.new(key, Action.RECHECK_NEW, now, details=details, due_at=now + walk.SECOND_LOOK))


def recheck_new(service: Service, task: Task, _: Deadline) -> None:
    """Starts a recheck for the few new users who had a message or a schedule before they were stored."""

    def look(recipient: str) -> None:
        prefixes = (layout.chain(recipient), layout.schedule_note(recipient))
        if any(queries.starting_with(service.table, prefix).page(1).rows for prefix in prefixes):
            commit(service, _task_for(recipient, service.table.get_or_new(layout.profile(recipient), Profile).epoch))

    in_parallel(look, task.details["recipients"])


def _task_for(recipient: str, epoch: int) -> Task:
    return rechecks.new(recipient, recipient=recipient, epoch=epoch)


def recheck(service: Service, task: Task, deadline: Deadline) -> float | None:
    """Looks at one recipient's chains, or with no recipient at every waiting chain. Returns when to go on."""
    recipient = task.argument
    ranges = [queries.starting_with(service.table, layout.chain(recipient))] if recipient else walk.due_ranges(service)
    visit = partial(_move_holds, service)
    return walk.walk(service, task, ranges, visit, _schedules(service, task), deadline, twice=bool(recipient))


def _schedules(service: Service, task: Task) -> queries.Range:
    if task.argument:
        return queries.starting_with(service.table, layout.schedule_note(task.argument))
    if tenant_id := task.details.get("tenant"):
        return queries.in_line(service.table, layout.schedules_line(tenant_id))
    return queries.owned_by(service.table, layout.SCHEDULES)


def _move_holds(service: Service, chains: list[Chain]) -> None:
    chains = [chain for chain in chains if checks.follows_the_clock(chain) or chain.awaits_chosen_time]
    keys = ([layout.profile(chain.recipient), *tenants.keys(chain.subject.tenant)] for chain in chains)
    found = service.table.fetch(key for each in keys for key in each)

    def move(chain: Chain) -> bool:
        case = Case.of(service, chain, found.read_or_new(layout.profile(chain.recipient), Profile))
        case.find_tenant(found)
        facts, now = case.facts(), clock.now()
        was_scheduled = chain.current.reason is Reason.SCHEDULED
        has_moved = checks.move_hold(chain, facts, now)
        if has_moved and was_scheduled:  # This comes first, since after the write the step has no reason to move.
            _tell_origins(service, chain, chain.current.due_at or now)
        return has_moved | checks.hasten_digest(chain, facts, now)

    enqueue(service, change_all(service, chains, move))


def _tell_origins(service: Service, step: Chain, due_at: float) -> None:
    """Gives a step's new time to the notifications that list it."""

    def retime(origin: Chain) -> bool:
        stale = [each for each in origin.follow_ups if each.id == step.notification_id and each.due_at != due_at]
        for planned in stale:
            schedule.move_step(planned, due_at)
        return bool(stale)

    followed = step.following.origins if step.following else ()
    for row in service.table.fetch(key for origin in followed for key in origins.chain_keys(origin)).values():
        change(service, row.read(Chain), retime)
