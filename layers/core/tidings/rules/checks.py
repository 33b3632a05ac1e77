"""Decides whether a delivery may go now. `pipeline/chains/screen.py` asks these rules."""

from collections.abc import Callable
from typing import NamedTuple

from tidings.rules import digest_timing, lifecycle, schedule
from tidings.rules.chain import Chain
from tidings.rules.choices import Choices
from tidings.rules.limits import Asker, Bucket
from tidings.rules.policy import NotificationType, Settings
from tidings.rules.preferences import Matter
from tidings.rules.times import quiet_until
from tidings.rules.user import User
from tidings.rules.values import Rate
from tidings.rules.vocabulary import Reason, Status

_LITTLE_WHILE = 60


class Verdict(NamedTuple):
    status: Status
    reason: Reason
    until: float = 0
    detail: str | None = None


class Facts(NamedTuple):
    """What the rules know about a chain's current delivery."""

    definition: NotificationType
    settings: Settings
    user: User
    zone: str
    choices: Choices
    disturbs: bool
    unreachable: Reason | None
    """Why no address of this channel can be used."""
    called_off: Verdict | None = None
    """Set if its broadcast was canceled, its user left the topic, or a newer one of its sequence has come."""
    is_barred_by_holder: bool = False
    """Whether the address was given inline, and a stored user who has it is not to be contacted."""


def check(chain: Chain, facts: Facts, now: float, ask_conditions: Callable[[], Verdict | None]) -> Verdict | None:
    """Returns the first rule that stands in the way. Limits come after these, since asking one uses it up.

    `ask_conditions` reads the chain's `if`, and is called only once the chain is due.
    """
    delivery = chain.current
    if unwanted := check_wanted(chain, facts.called_off, now):
        return unwanted
    # A late receipt for an earlier channel ends nothing while a sender has claimed this one.
    if (chain.read or not chain.escalate_after) and chain.has_arrived:
        return Verdict(Status.SUPPRESSED, Reason.NOT_NEEDED)
    if delivery.due_at and delivery.due_at > now and now < schedule.timeout(chain):
        return Verdict(Status.HELD, Reason.DIGEST if chain.collection else Reason.SCHEDULED, delivery.due_at)
    if barred := ask_conditions() or check_allowed(chain, facts):
        return barred
    if now >= schedule.timeout(chain):
        return Verdict(Status.FAILED, Reason.TIMED_OUT)
    if may_join_digest(chain, facts) and not _joins_only_over_limit(chain, facts):
        return Verdict(Status.HELD, Reason.DIGEST)
    if until := quiet_hours_end(facts, now):
        return Verdict(Status.HELD, Reason.QUIET_HOURS, until)
    return None


def check_allowed(chain: Chain, facts: Facts) -> Verdict | None:
    """Asks whether this person may be reached on this channel at all."""
    if facts.user.do_not_contact or facts.is_barred_by_holder:
        return Verdict(Status.SUPPRESSED, Reason.DO_NOT_CONTACT)
    if facts.unreachable:
        return Verdict(Status.SUPPRESSED, facts.unreachable)
    if not facts.definition.can_be_turned_off:
        return None
    if objection := facts.choices.objection(Matter.of(chain.current.channel, chain.subject.type, facts.definition)):
        return Verdict(Status.SUPPRESSED, objection.reason, detail=objection.detail)
    return None if chain.collection else check_muted(chain, facts.choices)


def check_muted(chain: Chain, choices: Choices) -> Verdict | None:
    """Asks whether its user has muted what it is about. A digest asks this of each item."""
    subject = chain.subject
    is_muted = not {*subject.tags, subject.entity_id, subject.topic}.isdisjoint(choices.muted)
    return Verdict(Status.SUPPRESSED, Reason.MUTED) if is_muted else None


def check_wanted(chain: Chain, called_off: Verdict | None, now: float) -> Verdict | None:
    """Asks the rules that also apply to each item of a digest."""
    if chain.stop:
        return Verdict(Status.CANCELED, chain.stop)
    if called_off:
        return called_off
    return Verdict(Status.EXPIRED, Reason.EXPIRED) if now >= schedule.expiry(chain) else None


def quiet_hours_end(facts: Facts, now: float) -> float | None:
    if not (facts.disturbs and facts.definition.keeps_quiet_hours):
        return None
    return quiet_until(facts.choices.quiet_hours or facts.settings.default_quiet_hours, facts.zone, now)


def digest_choice(chain: Chain, facts: Facts) -> str | None:
    digest = facts.definition.digest
    return facts.choices.digest(chain.subject.type, list(digest.choices)) if digest else None


def timing_of(chain: Chain, facts: Facts) -> str:
    """Returns when this user's digests of the chain's type leave."""
    digest = facts.definition.digest
    return digest.timing(digest_choice(chain, facts)) if digest else digest_timing.OFF


def may_join_digest(chain: Chain, facts: Facts) -> bool:
    is_first_try = not (chain.is_resend or any(delivery.attempts for delivery in chain.deliveries))
    # A digest has no place for an item's files, so that email goes alone.
    has_files = chain.subject.attachments and any(delivery.channel == "email" for delivery in chain.deliveries)
    may_wait = not (chain.collection or chain.subject.is_secret or has_files)
    is_wanted = chain.waits_for_digest or timing_of(chain, facts) != digest_timing.OFF
    return is_first_try and may_wait and is_wanted and facts.definition.has_digest_for(chain.current.channel)


def _joins_only_over_limit(chain: Chain, facts: Facts) -> bool:
    """Returns whether the chain joins a digest only when it is over the user's limit.

    Someone who has chosen a digest gets one, even of a type that otherwise digests only what is over the limit.
    """
    return facts.definition.over_limit == "digest" and not (chain.waits_for_digest or digest_choice(chain, facts))


def time_digest(digest: Chain, timing: str, facts: Facts) -> None:
    """Notes which timing has set a digest's time, so that the time can follow a change of choice or zone."""
    assert digest.collection and facts.definition.digest
    digest.collection.timing = timing if facts.definition.digest.choices else None
    if digest_timing.is_on_the_clock(timing):
        schedule.follow_clock(digest, timing, facts.zone)
    else:
        schedule.leave_clock(digest)


def hasten_digest(digest: Chain, facts: Facts, now: float) -> bool:
    """Moves a waiting digest to its user's new choice, unless it would then leave later. Returns whether it moved."""
    if not (digest.collection and digest.awaits_chosen_time and facts.definition.digest):
        return False
    timing = timing_of(digest, facts)
    is_on_the_clock = digest_timing.is_on_the_clock(timing)
    due_at = max(digest_timing.leaves_at(timing, facts.zone, now if is_on_the_clock else digest.created_at), now)
    if timing == digest.collection.timing or due_at > (digest.current.due_at or now):
        return False
    time_digest(digest, timing, facts)
    schedule.set_due(digest.open_deliveries, due_at)
    lifecycle.hold(digest, Reason.DIGEST, due_at, now)
    return True


def follows_the_clock(chain: Chain) -> bool:
    """Returns whether the chain is held until a time that depends on the user's zone or quiet hours."""
    is_held = chain.current.status is Status.HELD
    return is_held and (chain.current.reason is Reason.QUIET_HOURS or chain.schedule.local_time is not None)


def move_hold(chain: Chain, facts: Facts, now: float) -> bool:
    """Works out such a hold again from fresh facts. Returns whether it moved."""
    reason, was_due_at = chain.current.reason, chain.current.due_at
    if not (reason and follows_the_clock(chain)):
        return False
    if schedule.follow_zone(chain, facts.zone, facts.definition.expires_after, now):
        until = chain.current.due_at or now
    elif reason is not Reason.QUIET_HOURS or (until := quiet_hours_end(facts, now) or now) == was_due_at:
        return False
    if until > now:
        lifecycle.hold(chain, reason, until, now)
    else:
        lifecycle.start(chain, now)
    return True


def check_limit(chain: Chain, facts: Facts, bucket: Bucket, now: float, asks_first: bool = True) -> Verdict | None:
    """Takes one of the user's tokens, or returns what becomes of a delivery that gets none.

    A batch's security messages ask newest first, so only the one that `asks_first` can be the newest of all.
    """
    rate = facts.settings.user_limit(chain.subject.category, chain.current.channel)
    policy, turns = facts.definition.when_over_limit, chain.schedule.turns
    if chain.subject.is_urgent and policy == "hold":
        return _check_security_limit(chain, bucket, rate, now, asks_first)
    if bucket.take(rate, now, has_turn=bool(turns or chain.current.attempts)):
        return None
    if policy == "drop" and not chain.collection:
        return Verdict(Status.SUPPRESSED, Reason.RATE_LIMITED)
    if policy == "digest" and may_join_digest(chain, facts):
        return Verdict(Status.HELD, Reason.DIGEST)
    token_at = max(bucket.token_at(rate), now)
    if turns > 1 and token_at <= now + _LITTLE_WHILE:  # The one before it left a little late.
        return Verdict(Status.HELD, Reason.RATE_LIMITED, token_at)
    return Verdict(
        Status.HELD, Reason.RATE_LIMITED, bucket.book_turn(rate.interval, token_at, schedule.deadline(chain))
    )


def _check_security_limit(chain: Chain, bucket: Bucket, rate: Rate, now: float, asks_first: bool) -> Verdict | None:
    """Limits a security message. A newer code makes an older one useless, so only the newest may wait."""
    delivery, superseded = chain.current, Verdict(Status.CANCELED, Reason.SUPERSEDED)
    is_new = asks_first and not (delivery.awaits_token or delivery.attempts)
    is_newest = bucket.note_asker(chain.id, chain.created_at, is_new)
    if delivery.awaits_token and not is_newest:
        return superseded
    if bucket.take(rate, now, has_turn=True):
        return None
    if is_newest:
        bucket.newest = Asker(chain.id, chain.created_at, is_waiting=True)
    elif not chain.has_untried_fallback:
        return superseded
    return Verdict(Status.HELD, Reason.RATE_LIMITED, round(max(bucket.token_at(rate), now), 3))


def obey(chain: Chain, verdict: Verdict, now: float) -> None:
    """Carries out any verdict but an item's hold for a digest, which needs records that the rules cannot read."""
    if verdict.reason is Reason.RATE_LIMITED and verdict.status is Status.HELD:
        turns = chain.schedule.turns - 1 if chain.schedule.turns > 1 else lifecycle.TURNS
        chain.current.awaits_token = chain.subject.is_urgent
        lifecycle.hold_or_step_aside(chain, verdict.until, now, turns)
    elif verdict.status is Status.HELD:
        lifecycle.hold(chain, verdict.reason, verdict.until, now)
    elif verdict.status is Status.SUPPRESSED:
        lifecycle.end_delivery(chain, verdict.status, verdict.reason, now, verdict.detail)
    else:
        lifecycle.end(chain, verdict.status, verdict.reason, now, verdict.detail)
