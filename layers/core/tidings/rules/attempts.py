"""Decides what follows from the providers' answers to one attempt."""

from dataclasses import dataclass
from typing import NamedTuple

from tidings.rules import lifecycle, schedule
from tidings.rules.chain import Chain, Lease
from tidings.rules.delivery import Delivery, DeviceResult, Entry
from tidings.rules.policy import Retry
from tidings.rules.reports import Result
from tidings.rules.vocabulary import Category, Outcome, Reason, Status

_BY_WEIGHT = (
    Outcome.OK,
    Outcome.PERMANENT,
    Outcome.UNKNOWN,
    Outcome.TRANSIENT,
    Outcome.MISCONFIGURED,
    Outcome.DECLINED,
)
"""When several providers answer for one target, the outcome that is earliest here decides."""
_SETTLED = {Outcome.OK: Status.SENT, Outcome.PERMANENT: Status.FAILED, Outcome.DECLINED: Status.FAILED}


class DeviceLabel(NamedTuple):
    id: str
    platform: str
    masked_token: str


@dataclass(frozen=True)
class Answer:
    """One provider's result for one target."""

    provider: str | None
    result: Result
    probe_for: str | None = None
    """If the send was a probe of an open breaker, the name under which to park it if it fails."""
    device: DeviceLabel | None = None

    @property
    def detail(self) -> str:
        return ": ".join(filter(None, (self.provider, self.result.error or self.result.outcome)))

    @property
    def spends_attempt(self) -> bool:
        """Returns whether the answer costs an attempt.

        An outage, a rate limit or a mistake in the settings does not, since it is not this delivery's fault.
        """
        if self.result.is_throttled:
            return False
        outcome = self.result.outcome
        is_failed_probe = self.probe_for is not None and outcome is Outcome.TRANSIENT
        return outcome is not Outcome.MISCONFIGURED and (self.result.blames_recipient or not is_failed_probe)


LAPSED = Answer(None, Result(Outcome.UNKNOWN, error="The sender stopped before it recorded an answer."))


def backoff(retry: Retry, attempts: int, roll: float) -> float:
    """Returns the wait after so many attempts. `roll` is a random number from 0 to 1."""
    longest: float = min(retry.cap, retry.base * 2 ** (attempts - 1))
    return round(longest * {"none": 1, "equal": (1 + roll) / 2, "full": roll}[retry.jitter], 3)


def claim(chain: Chain, token: str, provider: str, now: float) -> Lease:
    """Begins an attempt. It adds nothing to the history, since its result soon will."""
    delivery = chain.current
    delivery.status, delivery.reason, delivery.provider = Status.SENDING, None, provider
    delivery.attempts += 1
    return schedule.claim(chain, token, now)


def unclaim(chain: Chain, lease: Lease | None, before: Delivery) -> bool:
    """Undoes the claim of an attempt that asked no provider. Returns False if that lease is no longer the chain's.

    It restores only what the claim set, since another writer may have counted the delivery or noted a click meanwhile.
    """
    if chain.schedule.lease != lease:
        return False
    delivery = chain.current
    delivery.status, delivery.reason, delivery.provider = before.status, before.reason, before.provider
    delivery.attempts, delivery.transcript = before.attempts, before.transcript
    schedule.end_lease(chain)
    return True


def finish(
    chain: Chain, tries: list[list[Answer]], retry: Retry, roll: float, now: float, note: str | None = None
) -> None:
    """Ends an attempt.

    `tries` has a list for each target, with the providers' answers in the order that they came. `note` goes in the
    history if the message was sent.
    """
    delivery = chain.current
    answers = [_decisive(asked) for asked in tries]
    for asked, answer in zip(tries, answers, strict=True):
        for other in asked:
            if other is not answer:
                delivery.note(Entry(now, Status.RETRYING, Reason.TRANSIENT, other.detail))
        _remember(delivery, answer)
    if not any(answer.spends_attempt for answer in answers):
        delivery.attempts -= 1
    schedule.end_lease(chain)

    if unsettled := [answer for answer in answers if answer.result.outcome not in _SETTLED]:
        pause = backoff(retry, max(delivery.attempts, 1), roll)
        if _decisive(unsettled).result.is_throttled:  # Its attempts do not grow, so its pause grows with its wait.
            pause = max(pause, round(min(now - (chain.schedule.free_at or now), retry.cap) * roll, 3))
        _try_again(chain, unsettled, pause, retry, now)
    elif any(answer.result.outcome is Outcome.OK for answer in answers):
        lifecycle.arrive(chain, delivery, Status.SENT, Reason.ACCEPTED, now, note)
        chain.expects_receipt = any(answer.result.expects_receipt for answer in answers)
    else:
        detail = answers[0].detail
        if answers[0].result.block:
            detail = f"{detail.rstrip('.')}. The address is now suppressed."
        lifecycle.end_delivery(chain, Status.FAILED, Reason.PERMANENT, now, detail)
    if chain.stop and chain.is_open:
        lifecycle.end(chain, Status.CANCELED, chain.stop, now)


def _decisive(answers: list[Answer]) -> Answer:
    return min(answers, key=lambda answer: (_BY_WEIGHT.index(answer.result.outcome), not answer.spends_attempt))


def _remember(delivery: Delivery, answer: Answer) -> None:
    result = answer.result
    delivery.provider = answer.provider or delivery.provider
    delivery.message_id = result.message_id or delivery.message_id
    delivery.error = result.error
    delivery.may_have_arrived |= result.outcome is Outcome.UNKNOWN
    if answer.device:
        device_id, platform, to = answer.device
        status = _SETTLED.get(result.outcome, Status.RETRYING)
        delivery.devices[device_id] = DeviceResult(platform=platform, to=to, status=status, error=result.error)


def _try_again(chain: Chain, unsettled: list[Answer], pause: float, retry: Retry, now: float) -> None:
    delivery, worst = chain.current, _decisive(unsettled)
    delivery.error = worst.result.error
    is_unknown = worst.result.outcome is Outcome.UNKNOWN
    until = now + max(pause, *(answer.result.retry_after or 0 for answer in unsettled))

    if not (worst.spends_attempt or worst.result.is_throttled):
        wait = worst.result.retry_after
        lifecycle.await_provider(chain, now, None if wait else worst.probe_for, worst.detail, wait)
    elif is_unknown and chain.subject.category is Category.PROMOTIONAL:
        # A promotion is better missed than sent twice, on this channel or another.
        if not delivery.reached_a_device:
            chain.mark(delivery, Status.FAILED, Reason.UNKNOWN, now, worst.detail)
        lifecycle.end(chain, Status.SUPPRESSED, Reason.NOT_NEEDED, now)
    elif worst.spends_attempt and delivery.attempts >= retry.attempts:
        if is_unknown:
            delivery.note(Entry(now, Status.RETRYING, Reason.UNKNOWN, worst.detail))
        lifecycle.end_delivery(chain, Status.FAILED, Reason.EXHAUSTED, now, worst.detail)
    elif is_unknown:  # It may have arrived, so no other channel goes first.
        chain.mark(delivery, Status.RETRYING, Reason.UNKNOWN, now, worst.detail)
        schedule.wait_until_due(chain, until)
    else:
        chain.mark(delivery, Status.RETRYING, Reason.TRANSIENT, now, worst.detail)
        lifecycle.step_aside(chain, until, now)
