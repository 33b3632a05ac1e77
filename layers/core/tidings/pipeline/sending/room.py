"""Takes the users' tokens and the providers' room for a batch, and uses the wait for them.

When both are expected to be there, the batch is claimed in the same round trip. If any job then goes without, all the
claims are undone before anything is sent. At other times, the wait goes to packing the transcripts.
"""

from collections.abc import Callable
from functools import partial

from tidings import clock
from tidings.clock import Deadline
from tidings.parallel import raising, side_by_side
from tidings.pipeline.chains.commit import change_each
from tidings.pipeline.chains.screen import obey
from tidings.pipeline.health import Way
from tidings.pipeline.sending import prepare, selftest, user_limits
from tidings.pipeline.sending.attempt import Claims, claim
from tidings.pipeline.sending.gate import Gate, Send
from tidings.pipeline.sending.job import Job
from tidings.pipeline.sending.steps import STORE_ERRORS, run_step
from tidings.pipeline.service import Service
from tidings.rules import attempts
from tidings.rules.checks import Verdict
from tidings.rules.vocabulary import Category
from tidings.telemetry import best_effort

Sends = dict[Job, list[Send]]
Refused = dict[Job, Verdict]


def take(service: Service, jobs: list[Job], gate: Gate, deadline: Deadline) -> tuple[Sends, Claims]:
    """Returns the sends of each job that has its token, and the claims that have already been made."""
    draw, sends = user_limits.Draw(service, jobs), {job: _sends_for(job, gate) for job in jobs}
    is_ample, pack = draw.is_ample, partial(run_step, prepare.pack, jobs, threads=1)

    def route(wanted: list[Job]) -> None:
        gate.route([send for job in wanted for send in sends[job] if not send.provider])

    def take_both() -> Refused:
        if is_ample:  # No room will then be wasted on a job that has no token, so neither waits for the other.
            return side_by_side(draw.take, partial(route, jobs))[0]
        refused = draw.take()
        route([job for job in jobs if job not in refused])
        return refused

    if is_ample and all(_suits_early_claim(job) and gate.expects_room(sends[job]) for job in jobs):
        refused, left, claims = _claim_meanwhile(service, {job: sends[job] for job in pack()}, take_both, deadline)
    else:
        (refused, left), claims = side_by_side(take_both, pack), {}

    run_step(lambda job: _turn_away(job, refused[job]), [job for job in left if job in refused])
    with best_effort("Could not cancel a superseded security message", STORE_ERRORS):
        user_limits.cancel_displaced(service, jobs)
    return {job: sends[job] for job in left if job not in refused}, claims


def _sends_for(job: Job, gate: Gate) -> list[Send]:
    if job.chain.subject.is_selftest:
        return selftest.sends_for(job.case)
    may_force = job.chain.subject.is_urgent and not job.chain.has_untried_fallback
    targets, tenant = job.case.usable_targets(), job.chain.subject.tenant
    return [
        gate.new_send(
            target, Way.of(job.channel, target.platform, job.content), may_force, tenant, 1 + job.copies.count
        )
        for target in targets
    ]


def _suits_early_claim(job: Job) -> bool:
    """A claim that cannot be undone ends as `unknown`. That would lose a message that is not tried again."""
    chain = job.chain
    is_plain = not (chain.collection or chain.subject.attachments or chain.events or chain.current.attempts)
    has_retries = job.case.context.definition.retry.attempts > 1
    return is_plain and has_retries and chain.subject.category is not Category.PROMOTIONAL


def _claim_meanwhile(
    service: Service, sends: Sends, take_both: Callable[[], Refused], deadline: Deadline
) -> tuple[Refused, list[Job], Claims]:
    """Returns the jobs that got no token, all that are still in hand, and the claims if they stand."""
    for job in sends:  # The draw reads the case's chain, which must not show the claim.
        job.chain = job.chain.model_copy(update={"deliveries": [each.model_copy() for each in job.chain.deliveries]})
    first_choices = {job: sends[job][0].candidates[0] for job in prepare.keep_words(service, list(sends))}
    claims: Claims = {}
    try:
        refused, _ = side_by_side(take_both, lambda: claims.update(claim(service, first_choices, deadline)))
    except Exception:
        _unclaim(service, list(claims))
        raise
    if refused or not all(send.provider for own in sends.values() for send in own):
        return refused, _unclaim(service, list(claims)), {}
    return {}, list(claims), claims


def _unclaim(service: Service, jobs: list[Job]) -> list[Job]:
    """Returns the jobs that are again as they were. One that another writer has changed comes back for a fresh look."""
    before = {job.chain.key: (job.chain.schedule.lease, job.case.chain.current) for job in jobs}
    stored = change_each(
        service, [job.chain for job in jobs], lambda chain: attempts.unclaim(chain, *before[chain.key])
    )
    outcomes = dict(zip(jobs, stored, strict=True))

    def take_back(job: Job) -> bool:
        if raising(outcomes[job]) is not job.chain:
            job.back_at = clock.now()
            return False
        job.case.chain = job.chain
        return True

    return run_step(take_back, jobs)


def _turn_away(job: Job, verdict: Verdict) -> None:
    obey(job.case, verdict, clock.now())
    job.save_case()
