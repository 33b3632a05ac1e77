"""Turns events into log lines, metrics and counts."""

from collections import Counter, defaultdict
from collections.abc import Callable

from tidings.pipeline.service import Service
from tidings.rules import schedule, statistics
from tidings.rules.chain import Chain
from tidings.rules.delivery import LEFT
from tidings.rules.events import Event
from tidings.rules.vocabulary import Reason, Status
from tidings.store import broadcast_counts, tallies
from tidings.store import statistics as stored_statistics
from tidings.telemetry import logger

_COUNTS_BY_STATUS = {
    Status.SUPPRESSED: "Suppressed",
    Status.FAILED: "Failed",
    Status.EXPIRED: "Expired",
    Status.DELIVERED: "Delivered",
    Status.BOUNCED: "Bounces",
}
_COUNTS_BY_REASON = {Reason.COMPLAINT: "Complaints", Reason.HARD_BOUNCE: "HardBounces"}
_TIMES = {Status.SENT: "TimeToSend", Status.DELIVERED: "TimeToDelivery"}
_MOST_COUNTED_AT_ONCE = 20
"""A write counts this many chains at most. Each may add a tally to its transaction, and DynamoDB takes 100 actions."""


def report(service: Service, event: Event) -> None:
    if event.interaction:
        return
    channel, status, reason = event.channel, event.status, event.reason
    if reason is not Reason.FALLBACK:
        fields = {"channel": channel, "provider": event.provider, "status": status, "reason": reason}
        logger.info("delivery", extra={"notification_id": event.notification_id, **fields})
    if event.subject.is_selftest:
        return
    if reason in _COUNTS_BY_REASON:
        service.metrics.count(_COUNTS_BY_REASON[reason], channel=channel)
    if not event.is_new_status:
        return
    if status in _COUNTS_BY_STATUS:
        service.metrics.count(_COUNTS_BY_STATUS[status], channel=channel)
    if status in LEFT and event.before not in LEFT:
        service.metrics.count("Left", channel=channel)
    if status in _TIMES:
        service.metrics.time(_TIMES[status], event.age, channel=channel)


def take_counts(chains: list[Chain], records: int, is_last_write: bool) -> tuple[tallies.Counts, Callable[[], None]]:
    """Returns what storing these chains adds to each tally, and a call that makes them owe it again.

    `records` is how many the write holds, of any kind.
    """
    counts: defaultdict[tallies.Tally, Counter[str]] = defaultdict(Counter)
    before = [(delivery, delivery.counted) for chain in chains for delivery in chain.deliveries]
    awaiting = [chain for chain in chains if chain.schedule.awaits_visit]
    for chain in chains:
        if amounts := _for_broadcast(chain):
            counts[broadcast_counts.OfBroadcast(chain.subject.broadcast_id or "")].update(amounts)
        if is_last_write or _is_counted_now(chain, len(chains), records):
            if not chain.is_open:
                schedule.set_awaits_visit(chain, False)
            for delivery in chain.deliveries:
                if owed := statistics.owed(chain, delivery):
                    tally, amounts = stored_statistics.entry(statistics.cell_of(chain, delivery), owed)
                    counts[tally].update(amounts)
                    statistics.settle(chain, delivery)

    def give_back() -> None:
        for delivery, counted in before:
            delivery.counted = counted
        for chain in awaiting:
            schedule.set_awaits_visit(chain, True)

    return counts, give_back


def _is_counted_now(chain: Chain, chains_in_write: int, records_in_write: int) -> bool:
    """Returns whether this write adds the chain to the statistics.

    Counting needs a transaction, which doubles a write's price. A message that is about to leave is therefore counted
    as `accepted` later, together with its result. If it awaits a visit, that result waits for the receipt in turn,
    since the visit counts it if none comes.
    """
    if chain.schedule.awaits_visit and not chain.is_open:
        return records_in_write > 1 or not chain.expects_receipt
    is_better_later = chain.current.status is Status.QUEUED or chains_in_write > _MOST_COUNTED_AT_ONCE
    return bool(chain.events) and not (is_better_later and statistics.can_wait(chain))


def _for_broadcast(chain: Chain) -> Counter[str]:
    amounts = Counter[str]()
    if chain.is_counted and chain.revision is None:
        for delivery in chain.deliveries:
            amounts.update(broadcast_counts.names(broadcast_counts.MADE, delivery.channel))
    for event in chain.events:
        if event.is_counted and event.is_new_status:
            for status, amount in ((event.before, -1), (event.status, 1)):
                if not status.is_open:
                    amounts.update(dict.fromkeys(broadcast_counts.names(status.value, event.channel), amount))
    return amounts
