"""Accepts a notification: reads the user, proves that it renders, stores it and enqueues it. It calls no provider.

Few requests amend an earlier notification, so that code is imported on first use.
"""

from contextlib import suppress
from typing import NamedTuple

from tidings import clock
from tidings.pipeline.chains import lookup, origins
from tidings.pipeline.chains.commit import commit, enqueue
from tidings.pipeline.context import Context
from tidings.pipeline.files.incoming import Incoming
from tidings.pipeline.intake import follow_ups, plan, repeats
from tidings.pipeline.intake.order import Order
from tidings.pipeline.intake.repeats import Identity
from tidings.pipeline.intake.requests import NotificationRequest
from tidings.pipeline.service import Service
from tidings.rules import schedule
from tidings.rules.chain import Chain
from tidings.rules.errors import Invalid
from tidings.rules.subject import Subject
from tidings.rules.vocabulary import Reason
from tidings.store import tenants
from tidings.store.rows import Found
from tidings.store.table import PASSING_TROUBLE, Conflict, races
from tidings.telemetry import best_effort


class Accepted(NamedTuple):
    chains: list[Chain]
    is_repeat: bool = False
    digests: tuple[Chain, ...] = ()
    """The digests that it opened."""
    steps: tuple[Chain, ...] = ()

    @property
    def to_enqueue(self) -> list[Chain]:
        return [*self.chains, *self.digests, *self.steps]


def accept(service: Service, request: NotificationRequest, key: str | None, event_id: str | None = None) -> Accepted:
    accepted = without_enqueuing(service, request, key, event_id)
    enqueue(service, accepted.to_enqueue)
    return accepted


def order_for(
    service: Service, request: NotificationRequest, key: str | None = None, event_id: str | None = None
) -> Order:
    context = Context.current(service, request.type)
    definition = context.definition
    request.check_channels(definition)
    request.check_attachments(definition, request.channels)
    cc, bcc = request.copies(definition, context.settings)
    recipient, inline = request.recipient(context.settings)
    identity = Identity(service, request, recipient, definition.is_secret, key, event_id)
    files = Incoming.of(service, request.attachments) if request.attachments else None
    return Order(
        id=identity.first_id(tenant_epoch=0),
        context=context,
        subject=Subject(
            type=request.type,
            category=definition.category,
            catalog=context.edition.version,
            user_id=request.to.id,
            inline=inline,
            tenant=request.tenant,
            entity_id=request.entity_id,
            attachments=files.attachments if files else [],
            cc=cc,
            bcc=bcc,
            tags=request.tags,
        ),
        data=request.data,
        lane=definition.category.lane,
        due_at=request.due_at,
        local_time=request.send_at_local,
        expires_at=request.expires_at,
        channels=request.channels,
        identity=identity,
        files=files,
    )


def read_for(service: Service, order: Order) -> tuple[Order, Found]:
    """Reads what a request's order needs, and gives the order its tenant. Raises `Invalid` if that does not exist.

    The order's keys depend on the tenant's epoch, so a tenant whose id has been reused costs a second read.
    """
    found = service.table.fetch(follow_ups.keys_for(order))
    if order.identity is None or (tenant := tenants.named(found, order.subject.tenant)) is None:
        return order, found
    if tenant.epoch == order.subject.tenant_epoch:
        return order._replace(context=order.context.for_tenant(tenant)), found
    subject = order.subject.model_copy(update={"tenant_epoch": tenant.epoch})
    return read_for(service, order._replace(id=order.identity.first_id(tenant.epoch), subject=subject))


def store(service: Service, order: Order, found: Found | None = None) -> Accepted:
    """Stores an order, or returns the stored notification that it repeats.

    The notification is its own idempotency record, so claiming the key and storing the work are one write.
    """
    identity, taken_id = order.identity, None
    for _ in races():
        if found is None:
            order, found = read_for(service, order)
        # Looking for a repeat costs less than storing its files and then finding the id taken.
        earlier_id = taken_id or (identity and identity.latest_id(found)) or (order.id if order.files else None)
        earlier, now = lookup.load(service, earlier_id) if earlier_id else [], clock.now()
        if earlier and (identity is None or identity.repeats(earlier, now)):
            if identity and identity.is_by_entity and not identity.is_same_event(earlier):
                _stop_again(service, order, found)
            return _repeat(service, earlier)
        if earlier and identity:
            if taken_id and (latest_id := identity.latest_id(found)) and latest_id != taken_id:
                taken_id = None  # Another request has meanwhile got a fresh id, and this may repeat that one.
                continue
            order = order._replace(id=identity.fresh_id())

        drafted = plan_for(order, found, now)
        if earlier and identity and identity.is_recent_twin(earlier, now) and any(c.is_open for c in drafted.chains):
            from tidings.pipeline.chains import amend

            drafted.shared += amend.retire(service, earlier)
        if order.files:
            order.files.store(order.id, order.recipient, drafted.chains[0].epoch)
        try:
            commit(service, *drafted.records)
            break
        except Conflict as conflict:
            found = None
            taken_id = order.id if any(chain.key in conflict.lost for chain in drafted.chains) else taken_id
    return finish(service, order, drafted)


def finish(service: Service, order: Order, drafted: plan.Plan) -> Accepted:
    """Does what follows once an order's plan is stored."""
    for chain in (case.chain for case in drafted.every_case if case.chain.deliveries):
        if not chain.subject.is_selftest:
            service.metrics.count("Accepted", channel=chain.current.channel)
    _cancel_stopped(service, order, drafted.stopped_ids)
    if drafted.supersedes:
        from tidings.pipeline.chains import amend

        with best_effort("Could not cancel a superseded notification", PASSING_TROUBLE):  # Senders check this too.
            older = [chain for chain in lookup.load(service, drafted.supersedes) if chain.is_open]
            amend.cancel_chains(service, older, Reason.SUPERSEDED)
    digests = (record for case in drafted.cases for record in case.companions if isinstance(record, Chain))
    return Accepted(drafted.chains, digests=tuple(digests), steps=tuple(case.chain for case in drafted.steps))


def _stop_again(service: Service, order: Order, found: Found) -> None:
    """Applies a repeated request's `stop_on` to the series that have started since the first request.

    Only an idempotency key would prove that the repeat is a mere retry.
    """
    for _ in races():
        stopped, step_ids = follow_ups.stop(order, found, with_own=False)
        with suppress(Conflict):
            if stopped:
                commit(service, *stopped)
            break
        found = service.table.fetch(follow_ups.keys_for(order))
    _cancel_stopped(service, order, step_ids)


def _cancel_stopped(service: Service, order: Order, step_ids: list[str]) -> None:
    if not step_ids:
        return
    from tidings.pipeline.chains import amend

    with best_effort("Could not cancel a stopped step", PASSING_TROUBLE):  # Senders check this too.
        amend.cancel_steps(service, step_ids, Reason.STOPPED, origins.stopped_by(order.subject.type))


def plan_for(order: Order, found: Found, now: float) -> plan.Plan:
    drafted = plan.draft(order, found, now)
    follow_ups.add(order, drafted, found, now)
    for case in drafted.every_case:
        plan.settle(case, now)
    if not order.subject.broadcast_id:  # In a broadcast, one recipient's bad value must fail that recipient alone.
        plan.prove_it_renders(order, drafted)
    identity = order.identity
    if identity and identity.latest_key and order.id != identity.first_id(order.subject.tenant_epoch):
        plan.become_latest(drafted, order, identity.latest_key, found, now + repeats.WINDOW)
    return drafted


def without_enqueuing(
    service: Service, request: NotificationRequest, key: str | None, event_id: str | None = None
) -> Accepted:
    try:
        return store(service, order_for(service, request, key, event_id))
    except Invalid:
        # A repeat gets its first answer even if the catalog, the user or the time has changed since.
        if (key or event_id or request.entity_id) and (stored := _repeated_by(service, request, key, event_id)):
            return _repeat(service, stored)
        raise


def _repeated_by(service: Service, request: NotificationRequest, key: str | None, event_id: str | None) -> list[Chain]:
    is_secret = False
    with suppress(Invalid):
        is_secret = Context.current(service, request.type).definition.is_secret
    recipient, _ = request.recipient(service.catalogs.current().settings)
    identity = Identity(service, request, recipient, is_secret, key, event_id)
    found = service.table.fetch(filter(None, [identity.latest_key, *tenants.keys(request.tenant)]))
    first_id = identity.first_id(tenants.last_epoch(found, request.tenant))
    stored = lookup.load(service, identity.latest_id(found) or first_id)
    return stored if stored and identity.repeats(stored, clock.now()) else []


def _repeat(service: Service, stored: list[Chain]) -> Accepted:
    for chain in stored:
        schedule.enqueue_if_stranded(chain, clock.now())  # The first try may have died before it enqueued.
    return Accepted(lookup.as_shown(service, [stored])[0], is_repeat=True)
