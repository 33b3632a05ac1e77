"""Applies users' limits. A batch makes one write for each bucket, and those writes share their requests."""

import secrets
from collections import defaultdict
from collections.abc import Iterable

from tidings import clock
from tidings.parallel import in_parallel, raising
from tidings.pipeline.chains.commit import change_all
from tidings.pipeline.sending.job import Job, Token
from tidings.pipeline.service import Service
from tidings.rules import checks, lifecycle
from tidings.rules.chain import Chain
from tidings.rules.checks import Verdict
from tidings.rules.limits import Bucket, Taking
from tidings.rules.record import Key
from tidings.rules.values import Rate
from tidings.rules.vocabulary import Reason
from tidings.store import layout


class Draw:
    """The tokens that a batch asks for. A bucket's oldest job asks first, but of login codes the newest does."""

    def __init__(self, service: Service, jobs: Iterable[Job]) -> None:
        self._service, self._jobs = service, defaultdict[Key, list[Job]](list)
        for job in sorted(jobs, key=lambda job: job.chain.created_at):
            if key := job.case.bucket_key:
                self._jobs[key].append(job)
        self._buckets = [asking[0].found.read_or_new(key, Bucket) for key, asking in self._jobs.items()]

    @property
    def is_ample(self) -> bool:
        """Returns whether every job will get its token, unless another sender takes some first."""
        now = clock.now()
        return all(each.has_more_than(len(self._jobs[each.key]), self._rate(each), now) for each in self._buckets)

    def take(self) -> dict[Job, Verdict]:
        """Gives out the tokens, and returns what becomes of each job that gets none."""
        began, refused = clock.now(), dict[Key, dict[Job, Verdict]]()

        def take_in_turn(bucket: Bucket) -> bool:
            before = bucket.model_dump_json()
            refused[bucket.key] = _take_in_turn(bucket, self._jobs[bucket.key])
            return bucket.model_dump_json() != before

        outcomes = self._service.table.change_each(self._buckets, take_in_turn)
        for bucket in (outcome for outcome in outcomes if isinstance(outcome, Bucket)):
            token = Token(bucket, Taking(secrets.token_urlsafe(6), began, self._rate(bucket), bucket.full_at))
            for job in self._jobs[bucket.key]:
                job.token = None if job in refused[bucket.key] else token
        return {job: verdict for outcome in outcomes for job, verdict in refused[raising(outcome).key].items()}

    def _rate(self, bucket: Bucket) -> Rate:
        job = self._jobs[bucket.key][0]
        return job.case.context.settings.user_limit(job.chain.subject.category, job.channel)


def cancel_displaced(service: Service, jobs: Iterable[Job]) -> None:
    """Ends the waiting security messages that these jobs have made useless. One that is missed ends when it wakes."""

    def supersede(chain: Chain) -> bool:
        is_waiting = chain.current.awaits_token and chain.current.reason is Reason.RATE_LIMITED
        return is_waiting and not chain.has_left and lifecycle.cancel(chain, Reason.SUPERSEDED, clock.now())

    found = service.table.fetch(layout.chain(job.displaced) for job in jobs if job.displaced)
    change_all(service, [row.read(Chain) for row in found.values()], supersede)


def give_back(service: Service, jobs: Iterable[Job]) -> None:
    """Returns the tokens of the jobs that sent nothing, so that a provider's refusal costs the user none."""
    unused = defaultdict(list)
    for job in jobs:
        if job.token:
            unused[job.token.bucket.key].append(job.token)

    def refund(tokens: list[Token]) -> None:
        bucket, taking = tokens[0]
        service.table.change(bucket, lambda fresh: fresh.give_back(taking, len(tokens), clock.now()))

    in_parallel(refund, unused.values())


def _take_in_turn(bucket: Bucket, jobs: list[Job]) -> dict[Job, Verdict]:
    bucket.epoch, now = jobs[0].chain.epoch, clock.now()
    verdicts = {}
    for turn, job in enumerate(reversed(jobs) if jobs[0].chain.subject.is_urgent else jobs):
        before = bucket.newest
        verdicts[job] = checks.check_limit(job.case.chain, job.case.facts(), bucket, now, asks_first=turn == 0)
        is_displaced = before and before.is_waiting and bucket.newest and bucket.newest.chain_id != before.chain_id
        job.displaced = before.chain_id if before and is_displaced else None
    return {job: verdict for job, verdict in verdicts.items() if verdict}
