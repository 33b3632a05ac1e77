"""Chooses a provider for each send, by failover order, breakers and quotas. A batch shares each write."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import NamedTuple

from tidings import clock
from tidings.pipeline import capacity
from tidings.pipeline.health import Health, Way
from tidings.pipeline.service import Service
from tidings.providers.base import Provider
from tidings.rules.breaker import SenderBreakers
from tidings.rules.fairness import TenantTurns
from tidings.rules.limits import Bucket, how_many_fit, lane_rate, weights
from tidings.rules.reports import Result
from tidings.rules.user import Target
from tidings.rules.vocabulary import Lane, Outcome
from tidings.store import layout
from tidings.store.day_counters import DayQuota
from tidings.store.rows import Found
from tidings.telemetry import logger

_SHORT_ID = 10
"""A circuit tells chains apart by the end of their ids, which keeps its record small."""


class Full(NamedTuple):
    """A provider whose quota is spent."""

    provider: Provider
    until: float
    is_for_the_day: bool


@dataclass(eq=False)
class Send:
    """A message for one target."""

    target: Target
    way: Way
    candidates: list[Provider]
    """The providers that have not been considered yet, in order."""
    may_force: bool
    """Whether it may go through an open breaker once no other provider is left."""
    tenant: str | None
    is_busy: bool
    """Whether its tenant has a backlog, and so must leave some of each quota to the others."""
    recipients: int = 1
    """The target and its copies. A quota counts each of them, as SES does."""
    provider: Provider | None = None
    spares_day: bool = False
    """Whether it was counted in the view of the daily quota that leaves the lane's last tenth."""
    is_probe: bool = False
    down: list[Provider] = field(default_factory=list)
    """The providers that were passed over because a breaker is open."""
    full: Full | None = None
    """The first provider that will have room again, of those that had none."""

    @property
    def has_providers_left(self) -> bool:
        """Returns whether some provider has not been asked, now or because it was down or full."""
        return bool(self.candidates or self.down or self.full)


class Gate:
    """Chooses the providers for one batch, and collects what their answers show."""

    def __init__(self, service: Service, lane: Lane, health: Health, found: Found) -> None:
        self._service, self._lane, self._health, self._found = service, lane, health, found
        self._lock = Lock()
        self._by_provider: defaultdict[Provider, list[tuple[str, bool]]] = defaultdict(list)
        self._by_sender: defaultdict[tuple[str, str], list[tuple[str, bool]]] = defaultdict(list)
        self._days: dict[tuple[Provider, bool], DayQuota | None] = {}
        self._unused: Counter[tuple[Provider, bool]] = Counter()
        self._tenants = found.read_or_new(layout.tenant_turns(health.channel, lane), TenantTurns)

    def new_send(self, target: Target, way: Way, may_force: bool, tenant: str | None, recipients: int = 1) -> Send:
        candidates, roll = self._health.providers_for(way), random.random()
        for standby in candidates[1:]:
            roll -= standby.config.share
            if roll < 0:
                candidates = [standby, *(other for other in candidates if other is not standby)]
                break
        return Send(target, way, candidates, may_force, tenant, self._tenants.is_busy(tenant, clock.now()), recipients)

    def route(self, sends: list[Send]) -> None:
        """Gives each send the first of its candidates that is up and has room, if there is one."""
        for send in sends:
            send.provider = None
        while waiting := [send for send in sends if send.provider is None and send.candidates]:
            by_provider = defaultdict(list)
            for send in waiting:
                by_provider[send.candidates.pop(0), send.is_busy, self._is_rationed(send)].append(send)
            for (provider, is_busy, is_rationed), group in by_provider.items():
                with self._lock:
                    passing = [send for send in group if self._may_pass(provider, send)]
                    if is_rationed:
                        self._admit_rationed(provider, passing)
                    else:
                        self._admit(provider, passing, is_busy, spares_day=is_busy)
        for send in sends:
            while send.may_force and send.provider is None and send.down:
                with self._lock:
                    self._admit(send.down.pop(0), [send], send.is_busy, spares_day=send.is_busy)

    def expects_room(self, sends: list[Send]) -> bool:
        """Returns whether each send's first choice is up, and has lately had room for all that this process asked."""
        return all(
            send.candidates
            and self._service.accounts.has_had_room(send.candidates[0])
            and not self._health.open_circuits(send.candidates[0], send.way)
            for send in sends
        )

    def parking_for(self, send: Send) -> str:
        """Returns the name under which to park a send that no provider is up for."""
        health, way = self._health, send.way
        refused = any(health.refuses_sender(provider, way) for provider in health.providers)
        return way.name if refused and health.senders.may_park(way.sender or "", clock.now()) else way.platform

    def turns(self, fulls: list[tuple[Full, str | None]]) -> list[float]:
        """Returns a time for each delivery that found no room. A rate gives each its own, so that it wakes once."""
        times, lines = [full.until for full, _ in fulls], defaultdict(list)
        for position, (full, tenant) in enumerate(fulls):
            if not full.is_for_the_day:
                lines[full.provider, tenant is not None].append(position)
        for (provider, has_tenants), positions in lines.items():
            if has_tenants:
                waiting = [(fulls[n][1] or "", times[n]) for n in positions]
                turns = capacity.book_for_tenants(self._service, provider.channel, self._lane, [provider], waiting)
            else:
                turns = self._book_turns(provider, [times[n] for n in positions])
            for position, turn in zip(positions, turns, strict=True):
                times[position] = turn
        return times

    def learn(self, send: Send, provider: Provider, chain_id: str, result: Result) -> None:
        """Notes an answer. One that concerns only its recipient or its sender shows that the provider is up."""
        sender, short_id = send.way.sender, chain_id[-_SHORT_ID:]
        refuses_sender = sender is not None and result.blames_sender
        is_trouble = result.outcome in (Outcome.TRANSIENT, Outcome.UNKNOWN, Outcome.MISCONFIGURED)
        is_up = not is_trouble or result.blames_recipient or refuses_sender
        with self._lock:
            self._by_provider[provider].append((short_id, is_up))
            if sender is not None and (refuses_sender or result.outcome is Outcome.OK):
                self._by_sender[sender, provider.name].append((short_id, not refuses_sender))
            if result.outcome.may_have_left:
                self._unused[provider, send.spares_day] -= send.recipients - len(result.refused_copies)

    def close(self) -> None:
        """Stores what the batch learned, and gives back what it took from a daily quota and did not use."""
        for provider, answers in self._by_provider.items():
            if provider.has_breaker:
                self._update_breaker(provider, answers)
        if self._by_sender:
            self._service.table.decide(self._health.senders, self._update_senders)
        for view, day in self._days.items():
            if day and (unused := self._unused[view]) > 0:
                day.give_back(self._service.table, unused)

    def _may_pass(self, provider: Provider, send: Send) -> bool:
        """Lets a send through closed breakers, or through open ones if it wins the right to be their probe."""
        health, table, now, sender = self._health, self._service.table, clock.now(), send.way.sender or ""
        may_pass = all(circuit.probe_at <= now for circuit in health.open_circuits(provider, send.way))
        if may_pass and health.refuses_sender(provider, send.way):
            health.senders, may_pass = table.decide(
                health.senders, lambda fresh: fresh.of(sender, provider.name).take_probe(now)
            )
        if may_pass and health.breakers[provider].is_open:
            health.breakers[provider], may_pass = table.decide(
                health.breakers[provider], lambda fresh: fresh.take_probe(now)
            )
        if not may_pass:
            send.down.append(provider)
        return may_pass

    def _is_rationed(self, send: Send) -> bool:
        return send.tenant is not None and not send.is_busy and self._lane is not Lane.CRITICAL

    def _admit_rationed(self, provider: Provider, group: list[Send]) -> None:
        """Admits tenants' sends. Each tenant has only a ration of the day's last tenth, so that none can use it up."""
        was_full, by_tenant = {send: send.full for send in group}, defaultdict(list)
        for send in self._admit(provider, group, is_busy=False, spares_day=True):
            by_tenant[send.tenant or ""].append(send)
        for tenant, sends in by_tenant.items():
            count = len(sends)
            if (day := self._day(provider, spares_day=False)) and day.room > 0:
                count = capacity.take_from_ration(self._service, provider, self._lane, tenant, _recipients(sends))
            for send in sends[:count]:
                send.full = was_full[send]
            self._admit(provider, sends[:count], is_busy=False, spares_day=False)

    def _admit(self, provider: Provider, group: list[Send], is_busy: bool, spares_day: bool) -> list[Send]:
        """Gives the provider to as many sends as its quotas have room for. Returns those that the day turned away."""
        service, day = self._service, self._day(provider, spares_day)
        fitting = _within_day(group, provider, day, day.room) if day else group
        count, window_ends = capacity.take_from_rate(service, provider, self._lane, _recipients(fitting), is_busy)
        admitted = _first(fitting, count, partial(Full, provider, window_ends, is_for_the_day=False))
        if day:
            granted = day.take(service.table, sum(weights(_recipients(admitted), day.caps)))
            admitted = _within_day(admitted, provider, day, granted)
            self._unused[provider, spares_day] += granted
        if group:
            service.accounts.note_room(provider, had_room=len(admitted) == len(group))
        for send in admitted:
            send.provider, send.spares_day = provider, spares_day
            send.is_probe = bool(self._health.open_circuits(provider, send.way))
        return [*fitting[len(admitted) : count], *group[len(fitting) :]]

    def _day(self, provider: Provider, spares_day: bool) -> DayQuota | None:
        view = (provider, spares_day)
        if view not in self._days:
            self._days[view] = capacity.day_quota(self._service, provider, self._lane, self._found, spares_day)
        if day := self._days[view]:
            day.now = clock.now()
        return day

    def _book_turns(self, provider: Provider, earliest: list[float]) -> list[float]:
        table, rate = self._service.table, capacity.rate_of(self._service, provider)
        interval = 1 / lane_rate(rate, self._lane) if rate else 0
        booked = table.get_or_new(layout.provider_turns(provider.channel, provider.name, self._lane), Bucket)
        return table.decide(booked, lambda fresh: [fresh.book_turn(interval, at) for at in earliest])[1]

    def _update_breaker(self, provider: Provider, answers: list[tuple[str, bool]]) -> None:
        breaker = self._health.breakers[provider]
        was_open = breaker.is_open
        breaker, _ = self._service.table.decide(breaker, lambda fresh: fresh.learn(answers, clock.now()))
        if breaker.is_open:
            self._service.metrics.count("ProviderTrouble")
        if breaker.is_open != was_open:
            state = "open" if breaker.is_open else "closed"
            logger.warning("breaker", extra={"channel": provider.channel, "provider": provider.name, "state": state})

    def _update_senders(self, breakers: SenderBreakers) -> None:
        breakers.forget_old(clock.now())
        for (sender, provider), answers in self._by_sender.items():
            breakers.learn(sender, provider, answers, clock.now())


def _recipients(sends: list[Send]) -> list[int]:
    return [send.recipients for send in sends]


def _within_day(sends: list[Send], provider: Provider, day: DayQuota, room: int) -> list[Send]:
    needs = weights(_recipients(sends), day.caps)
    count = how_many_fit(needs, room)
    return _first(sends, count, lambda: Full(provider, day.has_room_at(needs[count]), is_for_the_day=True))


def _first(sends: list[Send], count: int, why_not: Callable[[], Full]) -> list[Send]:
    """Returns the first so many sends, and notes on the others when the provider will have room."""
    if count < len(sends):
        full = why_not()
        for send in sends[count:]:
            if send.full is None or full.until < send.full.until:
                send.full = full
    return sends[:count]
