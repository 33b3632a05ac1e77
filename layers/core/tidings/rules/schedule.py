"""The only code that writes a chain's times, generation and lease.

A rule calls `wait` or `park` to say when the chain should next be looked at. Just before the chain is stored, `decide`
works out how that will happen, and answers with one of the `steps`.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from tidings.rules.chain import Chain, DeadTicket, Lease, LocalTime, Schedule
from tidings.rules.cron import is_cron
from tidings.rules.delivery import Delivery
from tidings.rules.follow_ups import Planned
from tidings.rules.steps import DeadLetter, Enqueue, Hide, Sleep, Step
from tidings.rules.times import resolve_local
from tidings.rules.values import DAY, HOUR, MINUTE
from tidings.rules.vocabulary import Category, Lane, Status

HORIZON = MINUTE
"""Whatever falls due before the scheduler's next run goes to its queue now, with a delay."""
RECOVERY = {Lane.CRITICAL: 2 * MINUTE, Lane.STANDARD: 5 * MINUTE, Lane.BULK: 15 * MINUTE}
"""How long a queue message may be overdue before it counts as lost."""
MAX_RELEASES = 8
"""Each release doubles the recovery time, so this many span eight hours or more."""
LEASE = 90
"""This is longer than a sender's timeout, so a lease lapses only once its holder is gone."""
SHORT_RETRY = 15 * MINUTE
"""A retry within this time reuses the queue message that the sender has in hand."""
TIME_TO_LEAVE = 72 * HOUR
PROMOTION_LIFE = DAY

_STRANDED_AFTER = 2
"""Seconds after which a repeated request assumes that a chain which no sender has touched lost its message."""


class InHand(NamedTuple):
    """The queue message that a sender holds for a chain."""

    channel: str
    has_receives_left: bool


def new(lane: Lane, expires_at: float | None = None) -> Schedule:
    return Schedule(lane=lane, expires_at=expires_at)


def for_resend(source: Chain) -> Schedule:
    """Returns a new schedule that expires when the source's does."""
    old = source.schedule
    return Schedule(lane=source.subject.category.lane, expires_at=old.expires_at, lapses_at=old.lapses_at)


# Reading it.


def expiry(chain: Chain) -> float:
    return min(chain.schedule.expires_at or math.inf, _lapses_at(chain))


def timeout(chain: Chain) -> float:
    return _free_since(chain) + TIME_TO_LEAVE


def deadline(chain: Chain) -> float:
    """Returns when the chain expires or times out, whichever comes first."""
    return min(expiry(chain), timeout(chain))


def first_run_to_reach(wake_at: float) -> float:
    """Returns the minute whose run of the scheduler is the first to release something with this `wake_at`."""
    return math.ceil((wake_at - HORIZON) / MINUTE) * MINUTE


def is_leased(chain: Chain, now: float) -> bool:
    return chain.schedule.lease is not None and chain.schedule.lease.until > now


def _lapses_at(chain: Chain) -> float:
    if chain.subject.category is not Category.PROMOTIONAL:
        return math.inf
    return chain.schedule.lapses_at or _free_since(chain) + PROMOTION_LIFE


def _free_since(chain: Chain) -> float:
    return chain.schedule.free_at or chain.current.due_at or math.inf


# What the rules ask for.


def set_due(deliveries: Iterable[Delivery], at: float) -> None:
    for delivery in deliveries:
        delivery.due_at = at


def move_step(step: Planned, at: float) -> None:
    """Changes the time that a chain shows for one of its steps."""
    step.due_at = at


def wait(chain: Chain, until: float) -> None:
    """Has a sender look at the chain at this time, or at its deadline if that is sooner. Any lease ends."""
    schedule = chain.schedule
    schedule.releases, schedule.lease, schedule.parked_for, schedule.has_new_wait = 0, None, None, True
    schedule.look_at = schedule.wake_at = min(until, deadline(chain))
    schedule.awaits_visit = False


def wait_until_due(chain: Chain, at: float) -> None:
    set_due([chain.current], at)
    wait(chain, at)


def park(chain: Chain, providers: str, now: float) -> None:
    """Leaves the chain alone until one of these providers is up, or until its deadline."""
    set_due([chain.current], now)
    wait(chain, math.inf)
    if deadline(chain) > now + HORIZON:
        chain.schedule.parked_for, chain.schedule.look_at = providers, None


def follow_clock(chain: Chain, text: str, zone: str, offset: float = 0, expires_at: float | None = None) -> None:
    """Notes that the chain's time was given on the user's clock."""
    chain.schedule.local_time = LocalTime(text=text, zone=zone, offset=offset, expires_at=expires_at)


def leave_clock(chain: Chain) -> None:
    chain.schedule.local_time = None


def follow_zone(chain: Chain, zone: str, lifetime: int | None, now: float) -> bool:
    """Moves such a time, and an expiry that counts from it, if the user's zone has changed. Returns whether it has."""
    local = chain.schedule.local_time
    if local is None:
        return False
    has_moved = local.zone != zone
    if has_moved:
        # A weekly digest whose time has passed in the new zone leaves at once, and does not wait another week.
        since = chain.created_at + 1 if is_cron(local.text) else now - local.offset
        due_at = max(resolve_local(local.text, zone, since) + local.offset, now)
        set_due(chain.open_deliveries, due_at)
        local.zone = zone
        if not chain.collection:
            chain.schedule.expires_at = first_expiry(local.expires_at, lifetime, due_at)
    if (chain.current.due_at or now) <= now:
        chain.schedule.local_time = None
    return has_moved


def first_expiry(expires_at: float | None, lifetime: int | None, due_at: float) -> float | None:
    """Returns the earlier of the request's expiry and the type's, which counts from the time to send."""
    return min(filter(None, (expires_at, lifetime and due_at + lifetime)), default=None)


def set_lane(chain: Chain, lane: Lane) -> None:
    chain.schedule.lane = lane


def set_turns(chain: Chain, turns: int) -> None:
    chain.schedule.turns = turns


def set_free(chain: Chain) -> None:
    """Starts the clocks of the timeout and of a promotion's life, unless they are running."""
    chain.schedule.free_at = chain.schedule.free_at or chain.current.due_at
    if (lapses_at := _lapses_at(chain)) < math.inf:
        chain.schedule.lapses_at = lapses_at


def keep_fresh(chain: Chain, until: float) -> None:
    """Gives a promotion its whole life from this time, since a wait for a daily quota can itself take a day."""
    if chain.schedule.lapses_at:
        chain.schedule.lapses_at = min(until + PROMOTION_LIFE, timeout(chain))


def restart(chain: Chain) -> None:
    """Stops the timeout's clock, for a chain that is reopened or that begins a long wait of its own choosing."""
    chain.schedule.free_at = chain.schedule.ended_at = chain.schedule.dead_ticket = None


def claim(chain: Chain, token: str, now: float) -> Lease:
    """Takes the lease. `wake_at` already allows for a crash, and leaving it alone saves two index writes."""
    lease = chain.schedule.lease = Lease(token, now + LEASE)
    chain.schedule.releases = 0
    return lease


def end_lease(chain: Chain) -> None:
    chain.schedule.lease = None


def close(chain: Chain, now: float) -> None:
    schedule = chain.schedule
    schedule.ended_at, schedule.releases, schedule.turns, schedule.has_new_wait = now, 0, 0, False
    schedule.look_at = schedule.wake_at = schedule.lease = schedule.parked_for = schedule.free_at = schedule.step = None
    schedule.local_time = None
    for delivery in chain.deliveries:
        delivery.due_at = None


def note_dead_ticket(chain: Chain, ticket: DeadTicket) -> None:
    chain.schedule.dead_ticket = ticket


# How it comes about.


def decide(chain: Chain, now: float, in_hand: InHand | None = None) -> None:
    """Sets the step that must follow the write. A new generation makes every message on a queue stale."""
    schedule, look_at = chain.schedule, chain.schedule.look_at
    if in_hand and chain.needs_operator:
        schedule.step = Hide(now) if schedule.dead_ticket else DeadLetter()
    if not schedule.has_new_wait:
        return
    schedule.has_new_wait = False
    if look_at is not None and look_at <= now + SHORT_RETRY and _can_reuse(chain, in_hand):
        _expect_message(schedule, Hide(look_at), now)
        return
    schedule.generation += 1
    if look_at is not None and look_at <= now + HORIZON:
        _expect_message(schedule, Enqueue(look_at), now)
    else:
        schedule.step = Sleep()


def await_release(chain: Chain) -> None:
    """Sends no message for a wait that has just begun. The scheduler then releases the chain at its lane's pace."""
    schedule = chain.schedule
    schedule.has_new_wait, schedule.step = False, Sleep()
    schedule.generation += 1


def release(chain: Chain, at: float, now: float) -> None:
    """Has the scheduler send a message that arrives at this time."""
    schedule = chain.schedule
    schedule.generation += 1
    schedule.look_at, schedule.parked_for, schedule.awaits_visit = at, None, False
    _expect_message(schedule, Enqueue(at), now)
    schedule.releases += 1


def put_off(chain: Chain, until: float) -> None:
    """Delays a message that is about to be sent. The recovery time allows for a minute, so nothing need be stored."""
    if isinstance(step := chain.schedule.step, Enqueue):
        chain.schedule.step = Enqueue(max(step.at, until))


def enqueue_if_stranded(chain: Chain, now: float) -> None:
    """Asks for a second message if the first seems never to have been sent. That is harmless, and beats recovery."""
    schedule = chain.schedule
    if (
        chain.current.status is Status.QUEUED
        and not schedule.releases
        and (schedule.look_at or 0) < now - _STRANDED_AFTER
    ):
        schedule.step = Enqueue(now)


def take_step(chain: Chain) -> Step | None:
    """Returns the step and forgets it, so that it is carried out once."""
    step, chain.schedule.step = chain.schedule.step, None
    return step


def leave_to_scheduler(chain: Chain) -> None:
    """Brings recovery forward to the scheduler's next run, for a chain whose message could not be sent."""
    schedule = chain.schedule
    schedule.wake_at, schedule.releases, schedule.awaits_visit = schedule.look_at, 0, False


def set_awaits_visit(chain: Chain, awaits_visit: bool) -> None:
    chain.schedule.awaits_visit = awaits_visit


def _can_reuse(chain: Chain, in_hand: InHand | None) -> bool:
    is_retry = chain.current.status is Status.RETRYING
    return is_retry and in_hand is not None and in_hand.has_receives_left and in_hand.channel == chain.current.channel


def _expect_message(schedule: Schedule, step: Enqueue | Hide, now: float) -> None:
    arrival = max(schedule.look_at or now, now)
    schedule.wake_at = arrival + RECOVERY[schedule.lane] * 2 ** min(schedule.releases, MAX_RELEASES)
    schedule.step = step
