"""Applies rate limits: a user's token bucket, and the lanes' shares of a provider's quota."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from pydantic import Field

from tidings.rules.record import Record
from tidings.rules.values import MINUTE, Rate
from tidings.rules.vocabulary import Lane

if TYPE_CHECKING:
    from tidings.rules.reports import AccountQuotas

_ROUNDING = 0.002
_REFUNDS_KEPT = 10


class Taking(NamedTuple):
    """A batch's draw on a bucket."""

    id: str
    at: float
    rate: Rate
    left_full_at: float


class Asker(NamedTuple):
    chain_id: str
    at: float
    is_waiting: bool = False


class Bucket(Record):
    """A token bucket, kept as the time at which it will be full again (GCRA)."""

    full_at: float = 0
    last_turn: float = 0
    """The latest time that has been booked for a delivery that waits for a token."""
    refunds: list[str] = Field(default_factory=list)
    """The ids of the latest refunds, so that one whose reply was lost is not made again."""
    newest: Asker | None = None
    """The newest security message that has asked for a token."""

    def note_asker(self, chain_id: str, created_at: float, is_new: bool) -> bool:
        """Notes a security message that asks for a token, and returns whether it is the newest to have done so."""
        if self.newest is None or created_at > self.newest.at or (is_new and created_at == self.newest.at):
            self.newest = Asker(chain_id, created_at)
        return self.newest.chain_id == chain_id

    def token_at(self, rate: Rate) -> float:
        return self.full_at - rate.period + rate.interval

    def has_more_than(self, tokens: int, rate: Rate, now: float) -> bool:
        return max(self.full_at, now) + (tokens + 1) * rate.interval <= now + rate.period

    def take(self, rate: Rate, now: float, has_turn: bool) -> bool:
        """Takes a token if there is one. A newcomer must leave one for any delivery that has booked a turn."""
        kept = 0 if has_turn or self.last_turn <= now else rate.interval
        if self.token_at(rate) + kept > now + _ROUNDING:
            return False
        self.full_at = max(self.full_at, now) + rate.interval
        return True

    def give_back(self, taking: Taking, tokens: int, now: float) -> bool:
        """Returns unused tokens, and says whether this refund is new.

        If others have drawn since, they may have had a refill that a full bucket would have lost. That is deducted.
        """
        if taking.id in self.refunds:
            return False
        refill = 0 if self.full_at == taking.left_full_at else now - taking.at
        self.full_at -= max(tokens * taking.rate.interval - refill, 0)
        self.refunds = [*self.refunds, taking.id][-_REFUNDS_KEPT:]
        return True

    def book_turn(self, interval: float, earliest: float, deadline: float = math.inf) -> float:
        """Returns a time that no other waiter has, so that each wakes once. A time past the deadline is not booked."""
        turn = round(max(earliest, self.last_turn + interval), 3)
        if turn < deadline:
            self.last_turn = turn
        return turn


class Account(Record):
    """What a provider last said that its account may send."""

    asked_at: float = 0
    has_answered: bool = False
    per_second: int | None = 1
    """Until the account answers, this is the lowest rate that any account has."""
    per_day: int | None = None

    @property
    def rate(self) -> Rate | None:
        return Rate(self.per_second, 1) if self.per_second else None

    def is_stale(self, now: float) -> bool:
        return now >= self.asked_at + (10 * MINUTE if self.has_answered else 10)

    def take_turn(self, now: float) -> bool:
        """Returns whether the caller should ask the account, and if so keeps others from asking too."""
        is_stale = self.is_stale(now)
        self.asked_at = now if is_stale else self.asked_at
        return is_stale

    def take_answer(self, quotas: "AccountQuotas") -> None:
        self.has_answered, self.per_second, self.per_day = True, quotas.per_second, quotas.per_day


SECOND_RESERVE = 0.2
DAILY_RESERVE = 0.1


def lane_caps(quota: int, lane: Lane, reserve: float, is_busy: bool = False) -> dict[str, int]:
    """Returns the counters that a send in this lane adds to, and the most that each may reach.

    Part of the quota is for login codes alone. Of the rest, neither other lane can take the last tenth.
    A busy tenant cannot take the last tenth of its lane's part, so other tenants always find room.
    """
    if is_busy:
        caps = lane_caps(quota, lane, reserve)
        kept = _last_tenth(min(caps.values()))
        return {name: cap - kept for name, cap in caps.items()}
    if lane is Lane.CRITICAL:
        return {"all": quota}
    shared = quota - min(math.ceil(quota * reserve), quota - 1)
    return {"all": quota, "shared": shared, lane.value: shared - _last_tenth(shared)}


def ration(daily: int, lane: Lane) -> int:
    """Returns how much one tenant may take, in a day, of the last tenth of its lane's daily quota."""
    return max(1, _last_tenth(min(lane_caps(daily, lane, DAILY_RESERVE).values())) // 10)


def _last_tenth(quota: int) -> int:
    return max(1, quota // 10) if quota >= 3 else 0


def lane_rate(rate: Rate, lane: Lane, is_busy: bool = False) -> float:
    """Returns how many sends a second this lane may make."""
    return min(lane_caps(rate.limit, lane, SECOND_RESERVE, is_busy).values()) / rate.period


def window_end(period: int, now: float) -> int:
    return (int(now) // period + 1) * period


def weights(recipients: list[int], caps: Mapping[str, int]) -> list[int]:
    """Returns what each message takes from a quota. One with more recipients than the quota allows takes all of it."""
    return [max(min(count, *caps.values()), 1) for count in recipients]


def how_many_fit(needs: list[int], room: int) -> int:
    return bisect_right(list(accumulate(needs)), room)
