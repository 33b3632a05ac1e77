"""Stores what the providers answered. Attempts that end at about the same time share their requests."""

import random
from typing import NamedTuple

from tidings import clock
from tidings.channels import CHANNELS
from tidings.parallel import try_in_parallel
from tidings.pipeline.chains.commit import Write, change, commit_each
from tidings.pipeline.recipients import suppressions
from tidings.pipeline.sending import polling
from tidings.pipeline.sending.job import Job
from tidings.pipeline.service import Service
from tidings.rules import attempts
from tidings.rules.attempts import Answer
from tidings.rules.chain import Chain, Lease
from tidings.rules.reports import Result
from tidings.rules.user import Target
from tidings.rules.vocabulary import Outcome
from tidings.store.table import Errors


class Attempt(NamedTuple):
    job: Job
    lease: Lease
    position: int
    """The place in its chain of the delivery that was sent."""
    targets: list[Target]
    tries: list[list[Answer]]
    """For each target, the providers' answers in the order in which they came."""

    @property
    def last_answers(self) -> list[tuple[Target, Answer]]:
        return [(target, asked[-1]) for target, asked in zip(self.targets, self.tries, strict=True)]


def store(service: Service, made: list[Attempt]) -> list[Chain | Exception]:
    """Ends these attempts. Returns each one's chain as it is stored, or its error."""
    by_key = {attempt.job.chain.key: attempt for attempt in made}
    polls = {key: polling.tasks_for(each.job.chain, each.last_answers) for key, each in by_key.items()}

    def write_for(chain: Chain) -> Write:
        return by_key[chain.key].job.write(chain, *polls[chain.key])

    def save(chains: list[Chain]) -> Errors:
        outcomes = try_in_parallel(write_for, chains, threads=1)
        writes = [outcome for outcome in outcomes if isinstance(outcome, Write)]
        errors = dict(zip(writes, commit_each(service, writes), strict=True))
        for write in writes:
            if not errors[write]:
                by_key[write.chains[0].key].job.note_stored(write)
        return [errors[outcome] if isinstance(outcome, Write) else outcome for outcome in outcomes]

    chains = [attempt.job.chain for attempt in made]
    return service.table.change_each(chains, lambda chain: _finish(by_key[chain.key], chain), save)


def follow_up(attempt: Attempt, stored: Chain) -> None:
    """Does the rare writes that follow an attempt's own."""
    job, channel = attempt.job, CHANNELS[attempt.job.channel]
    if stored is not job.chain:
        change(job.service, stored, lambda chain: _name_provider(attempt, chain))
    for copy in (copy for asked in attempt.tries for answer in asked for copy in answer.result.refused_copies):
        if copy.block:
            suppressions.blame(job.service, job.chain, channel, copy.address, copy.block)
    for target, answer in attempt.last_answers:
        if answer.result.block:
            suppressions.blame(job.service, job.chain, channel, target.address, answer.result.block)


def _finish(attempt: Attempt, chain: Chain) -> bool:
    if not (chain.schedule.lease and chain.schedule.lease.token == attempt.lease.token):
        return False
    retry, note = attempt.job.case.context.definition.retry, _note(attempt.job, attempt.tries[0][-1].result)
    attempts.finish(chain, attempt.tries, retry, random.random(), clock.now(), note)
    return True


def _name_provider(attempt: Attempt, chain: Chain) -> bool:
    """A receipt that settled the attempt first left the provider of the claim, which failover may have changed."""
    delivery, last = chain.deliveries[attempt.position], attempt.tries[0][-1]
    is_named = delivery.provider == last.provider and delivery.message_id
    if last.result.outcome is not Outcome.OK or delivery.status.is_open or is_named:
        return False
    delivery.provider, delivery.message_id = last.provider, delivery.message_id or last.result.message_id
    return True


def _note(job: Job, result: Result) -> str | None:
    """Returns what the timeline must say of a message that did not go whole."""
    notes = ["The text was shortened to fit."] if job.content.get("shortened") else []
    if job.chain.subject.attachments and job.channel != "email":
        notes.append("The attachments go only by email.")
    left_out = job.copies.left_out | {copy.address: copy.error or "refused" for copy in result.refused_copies}
    notes += (f"The copy to {address} was left out: {why}." for address, why in left_out.items())
    return " ".join(notes) or None
