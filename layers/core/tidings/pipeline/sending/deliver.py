"""Sends a batch. The whole batch goes through each step together, so that it shares the round trips.

The steps are to load, check the rules, take the user's token, find a provider with room, and then claim, send and store
the result. The claim is the last round trip before the send, since a crash after it makes the attempt `unknown`.
"""

import secrets
from dataclasses import dataclass
from functools import partial

from tidings import clock
from tidings.clock import Deadline
from tidings.parallel import as_they_end, caught, in_parallel, raising
from tidings.pipeline.capacity import day_quota_keys
from tidings.pipeline.chains.case import Case
from tidings.pipeline.chains.commit import enqueue
from tidings.pipeline.context import current_providers
from tidings.pipeline.files.loading import Loader
from tidings.pipeline.health import Health
from tidings.pipeline.sending import answers, copies, prepare, room, triage, user_limits
from tidings.pipeline.sending.answers import Attempt
from tidings.pipeline.sending.attempt import Claims, attempt, attempt_with_files, claim, first_provider
from tidings.pipeline.sending.gate import Gate, Send
from tidings.pipeline.sending.job import Job
from tidings.pipeline.sending.steps import STORE_ERRORS, after_trouble, guarded, run_step
from tidings.pipeline.service import Service
from tidings.rules import ids, lifecycle, schedule
from tidings.rules.chain import Chain
from tidings.rules.profile import Profile
from tidings.rules.record import Key
from tidings.rules.vocabulary import Lane, Reason
from tidings.store import layout, queues
from tidings.store.queues import Ticket
from tidings.store.rows import Found
from tidings.store.table import PASSING_TROUBLE
from tidings.telemetry import best_effort, log_error

_WORTH_A_WRITE = 20
_MOMENT = 0.05
"""While fewer answers than are worth a write have come, they wait this many seconds for others to share it."""


def deliver(service: Service, channel: str, lane: Lane, tickets: list[Ticket], deadline: Deadline) -> list[Ticket]:
    """Sends a batch. Returns the tickets whose messages must not be deleted, having set when each comes back."""
    batch = Batch(service, channel, lane, deadline, jobs=[], back_at={})
    try:
        batch.run(tickets)
    except PASSING_TROUBLE as error:
        log_error("A batch was cut short", error, channel=channel)
        # All come back. One that was already dealt with is then stale, and is dropped.
        batch.back_at = {ticket: after_trouble(ticket) for ticket in tickets}
    if batch.gate:
        with best_effort("Could not update a provider's state", STORE_ERRORS):
            batch.gate.close()
    with best_effort("Could not give back unused tokens", STORE_ERRORS):
        user_limits.give_back(service, batch.jobs)

    hops = max((ticket.hops for ticket in tickets), default=0) + 1
    enqueue(service, (chain for job in batch.jobs for chain in job.to_enqueue), hops)
    in_parallel(partial(_send_dead_ticket, lane), [job for job in batch.jobs if job.needs_dead_ticket])
    back_at = batch.back_at | {job.ticket: job.back_at for job in batch.jobs if job.back_at is not None}
    now = clock.now()
    service.queues.hide(queues.lane_queue(channel, lane), {ticket.handle: at - now for ticket, at in back_at.items()})
    return list(back_at)


@dataclass
class Batch:
    service: Service
    channel: str
    lane: Lane
    deadline: Deadline
    jobs: list[Job]
    back_at: dict[Ticket, float]
    """When each ticket that never became a job should come back."""
    gate: Gate | None = None

    def run(self, tickets: list[Ticket]) -> None:
        service = self.service
        providers = current_providers(service, self.channel)
        found, jobs = self._load(tickets, [*Health.keys(self.channel, providers), *day_quota_keys(providers)])
        jobs = run_step(prepare.is_ready, jobs)

        service.accounts.refresh(providers)
        gate = self.gate = Gate(service, self.lane, Health(self.channel, providers, found), found)
        self._send(*room.take(service, jobs, gate, self.deadline), gate)

    def _load(self, tickets: list[Ticket], also: list[Key]) -> tuple[Found, list[Job]]:
        """Returns all that the batch needs, and the jobs that are due. If its hints are right, it reads once."""
        keys = {ticket: layout.chain(ticket.chain_id) for ticket in tickets if ids.CHAIN_ID.fullmatch(ticket.chain_id)}
        profiles = (layout.profile(key.partition) for key in keys.values())
        asked = dict.fromkeys([*keys.values(), *profiles, *also, *(hint for ticket in keys for hint in ticket.hints)])
        found = self.service.table.fetch(asked)
        self._make_jobs(keys, found)

        def open_case(job: Job) -> bool:
            profile = found.read_or_new(layout.profile(job.chain.recipient), Profile)
            job.case = Case.of(self.service, job.chain, profile, found)
            return triage.is_due(job)

        jobs = run_step(open_case, self.jobs)
        needed = [key for job in jobs for key in (*job.case.keys_to_read(), *copies.keys_to_read(job.case))]
        # It is updated in place, because every case holds this same `found`.
        found |= self.service.table.fetch(key for key in needed if key not in asked)
        return found, jobs

    def _make_jobs(self, keys: dict[Ticket, Key], found: Found) -> None:
        seen = set()
        for ticket, key in keys.items():
            # A marked message is no copy of an ordinary one: only it reaches the DLQ, or replays after a redrive.
            identity = (key, ticket.generation, ticket.mark)
            if key not in found or identity in seen:
                continue
            seen.add(identity)
            try:
                self.jobs.append(Job(self.service, self.channel, ticket, found[key].read(Chain), found))
            except Exception as error:
                log_error("A delivery cannot be read", error, notification_id=ids.notification_of(ticket.chain_id))
                self.back_at[ticket] = after_trouble(ticket)

    def _send(self, sends: dict[Job, list[Send]], early: Claims, gate: Gate) -> None:
        """Claims and sends the jobs that have a provider, and has the others wait for one."""
        service = self.service
        unrouted = {job: own for job, own in sends.items() if not any(send.provider for send in own)}
        turns, loader = _turns(gate, unrouted), Loader(service.bucket)
        going = prepare.keep_words(service, [job for job in sends if job not in unrouted and job not in early])
        with_files = {job for job in going if self.channel == "email" and job.chain.subject.attachments}
        providers = {job: first_provider(sends[job]) for job in going if job not in with_files}
        claims = early | claim(service, providers, self.deadline)

        def go_or_wait(job: Job) -> Attempt | None:
            if job in unrouted:
                _wait_for_provider(job, sends[job], gate, turns.get(job))
                return None
            if job in with_files:
                return attempt_with_files(job, sends[job], gate, loader, self.deadline)
            raising(claims[job])
            return attempt(job, sends[job], gate, self.deadline)

        jobs = [job for job in sends if job in claims or job in with_files or job in unrouted]
        for ended in as_they_end(partial(guarded, go_or_wait), jobs, _WORTH_A_WRITE, _MOMENT):
            self._store_answers({made.job: made for made in ended if made})

    def _store_answers(self, made: dict[Job, Attempt]) -> None:
        """An error affects only these jobs, since the others' answers are still to be stored."""
        outcomes = caught(partial(answers.store, self.service, list(made.values())))
        stored = dict(zip(made, [outcomes] * len(made) if isinstance(outcomes, Exception) else outcomes, strict=True))
        run_step(lambda job: answers.follow_up(made[job], raising(stored[job])), list(made))


def _send_dead_ticket(lane: Lane, job: Job) -> None:
    """Sends the message that will go to the DLQ. If that fails, the one in hand comes back to try again."""
    chain = job.chain
    body = queues.ticket_body(chain.id, chain.schedule.generation, hops=0, mark=secrets.token_urlsafe(6))
    if not job.service.queues.send_once(queues.lane_queue(job.channel, lane), body):
        job.back_at = after_trouble(job.ticket)


def _turns(gate: Gate, unrouted: dict[Job, list[Send]]) -> dict[Job, float]:
    fulls = {job: (send.full, send.tenant) for job, sends in unrouted.items() for send in sends if send.full}
    return dict(zip(fulls, gate.turns(list(fulls.values())), strict=True))


def _wait_for_provider(job: Job, sends: list[Send], gate: Gate, turn: float | None) -> None:
    chain, now = job.chain, clock.now()
    if turn is not None:
        if any(send.full and send.full.is_for_the_day for send in sends):
            schedule.keep_fresh(chain, turn)
            lifecycle.hold_or_step_aside(chain, turn, now, lifecycle.TURNS)
        else:
            lifecycle.hold(chain, Reason.RATE_LIMITED, turn, now, lifecycle.TURNS)
    else:
        names = {gate.parking_for(send) for send in sends}
        lifecycle.await_provider(chain, now, park_for=names.pop() if len(names) == 1 else None)
        job.service.metrics.count("ProviderTrouble")
    job.save(chain)
