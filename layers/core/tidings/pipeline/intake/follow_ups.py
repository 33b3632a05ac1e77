"""Adds an order's steps and stops to its plan, so that one write stores them all.

A step is a scheduled notification. What its last check asks beyond the usual is in `chains/origins.py`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tidings.pipeline.chains import content
from tidings.pipeline.chains.case import Case
from tidings.pipeline.context import Context
from tidings.pipeline.intake import plan, repeats
from tidings.pipeline.intake.order import Order
from tidings.pipeline.intake.plan import Plan
from tidings.rules import ids, lifecycle, selftest
from tidings.rules.chain import Chain
from tidings.rules.errors import TooLarge
from tidings.rules.expiring import Body, Latest
from tidings.rules.follow_ups import Branch, Following, Moment, Origin, Planned, Series, branches, moment_of
from tidings.rules.record import Key
from tidings.rules.subject import Subject
from tidings.rules.times import local_text
from tidings.rules.vocabulary import Lane, Reason, Status
from tidings.store import layout
from tidings.store.rows import Found
from tidings.store.table import TRANSACTION_BYTES


@dataclass
class _Node:
    """The first notification or a step, with what its own steps need to know of it."""

    cases: list[Case]
    moment: Moment
    origins: list[Origin]
    """The notifications that it follows."""
    is_duplicate: bool = False


def steps_of(context: Context, version: str) -> Iterator[tuple[Branch, Context]]:
    """Yields every step that follows a type in this version of the catalog, each with its own type's context."""
    if version == selftest.VERSION:
        return
    catalogs = context.service.catalogs
    for branch in branches(context.type_name, lambda name: catalogs.type(version, name).then):
        own = Context.of(context.service, branch.step.send, version, accepted_at=0)
        yield branch, own.shaped_by(version).for_tenant(context.tenant)


def keys_for(order: Order) -> list[Key]:
    """Returns the keys of all that `plan.draft` and `add` need to have been read."""
    subject, steps = order.subject, list(steps_of(order.context, order.subject.catalog))
    starters = [each.type_name for each in (order.context, *(own for _, own in steps)) if each.definition.then]
    keys = [_series_key(order, name) for name in (*starters, *_stopped_types(order))]
    for branch, context in steps:
        sequence = plan.sequence_of(context, subject)
        keys += filter(
            None, [_dedup_key(order, branch, context), layout.sequence(order.recipient, sequence) if sequence else None]
        )
    return [*plan.keys_for(order), *keys]


def add(order: Order, drafted: Plan, found: Found, now: float) -> None:
    """Adds the stops and then the steps, so a type that stops itself replaces its earlier steps. Raises `Invalid`."""
    stopped, drafted.stopped_ids = stop(order, found, with_own=not drafted.is_duplicate)
    series = {each.key: each for each in stopped}
    if order.context.definition.then and not drafted.is_duplicate:
        _add_steps(order, drafted, series, found, now)
    drafted.shared += series.values()


def stop(order: Order, found: Found, with_own: bool) -> tuple[list[Series], list[str]]:
    """Stops each running series whose type names the order's in `stop_on`. Returns those, and their listed steps."""
    names = [name for name in _stopped_types(order) if with_own or name != order.subject.type]
    stored = (found.read(_series_key(order, name), Series) for name in names)
    running = [series for series in stored if series and series.step_ids]
    return running, [step_id for series in running for step_id in series.stop(order.subject.type)]


def prove_steps_render(context: Context, data: dict[str, object], now: float) -> None:
    """Raises `Invalid` unless this data serves every step for anyone, as a broadcast needs."""
    for (_, step), own in steps_of(context, context.edition.version):
        moment_of(step, Moment(now), data, "UTC", now)
        content.prove_for_anyone(own, own.definition.channels, data, step.condition)


def _add_steps(order: Order, drafted: Plan, series: dict[Key, Series], found: Found, now: float) -> None:
    first = drafted.cases[0]
    zone, config = first.context.zone_of(first.user), first.context.service.config
    nodes: dict[tuple[int, ...], _Node] = {(): _Node(drafted.cases, _first_moment(order, zone, now), [])}

    def series_of(node: _Node) -> Series:
        key = _series_key(order, node.cases[0].context.type_name)
        own = series[key] = series.get(key) or found.read(key, Series) or Series(key=key, until=now)
        own.epoch = first.chain.epoch
        return own

    for branch, context in steps_of(first.context, order.subject.catalog):
        path, step = branch
        ancestors = [nodes[path[:length]] for length in range(len(path))]
        parent = ancestors[-1]
        moment = moment_of(step, parent.moment, order.data, zone, now)
        origin = _origin(order, parent, series_of(parent))
        cases = plan.new_cases(_order_for(order, first.chain.subject, path, context, moment, now), found, now)
        node = nodes[path] = _Node(cases, moment, [*parent.origins, origin])
        planned = Planned(id=cases[0].chain.notification_id, type=step.send, due_at=moment.at)

        sequence, head = _sequence(order, drafted, context, found)
        has_passed = moment.at <= now
        node.is_duplicate = parent.is_duplicate or (
            not has_passed and _is_duplicate(order, drafted, branch, node, series_of(parent), found, now)
        )
        for chain in (case.chain for case in cases):
            chain.is_counted, chain.sequence = False, sequence
            chain.following = Following(
                origins=node.origins, condition=step.condition, unless_read=step.unless_read, sequence_head=head
            )
            if has_passed:
                lifecycle.end(chain, Status.EXPIRED, Reason.EXPIRED, now, "Its time had already passed.")
            elif node.is_duplicate:
                lifecycle.end(chain, Status.SUPPRESSED, Reason.DUPLICATE, now)
        for ancestor in ancestors:
            series_of(ancestor).start([planned.id], layout.keep_until(max(moment.at, now), config))
            for case in ancestor.cases:
                case.chain.follow_ups.append(planned)
        drafted.steps += cases

    for body in (record for record in drafted.shared if isinstance(record, Body)):
        body.until = max(body.until, series_of(nodes[()]).until)
    inline = order.subject.inline  # Every chain holds these fields, and nothing else can come near the limit.
    if inline and len(inline.model_dump_json().encode()) * len(drafted.every_case) > TRANSACTION_BYTES:
        raise TooLarge("too_large", "to is too large to store with each step. Store the user, and give their id.", "to")


def _first_moment(order: Order, zone: str, now: float) -> Moment:
    due_at = order.due_at(zone, now)
    if order.local_time and due_at > now:
        return Moment(due_at, local_text(due_at - order.offset, zone), order.offset)
    return Moment(due_at)


def _origin(order: Order, node: _Node, series: Series) -> Origin:
    chain = node.cases[0].chain
    name = _series_name(order, chain.subject.type)
    return Origin(id=chain.notification_id, parts=len(node.cases), series=name, stops=series.stops)


def _order_for(
    first: Order, subject: Subject, path: tuple[int, ...], context: Context, moment: Moment, now: float
) -> Order:
    """Returns a step's order. Its id includes the time, since a step may outlive the first's claim on its own id."""
    category = context.service.catalogs.type(subject.catalog, context.type_name).category
    return Order(
        id=first.recipient + ids.hash_of(first.id, now, path),
        context=context,
        subject=subject.for_step(context.type_name, category),
        data=first.data,
        lane=Lane.BULK if subject.broadcast_id and first.lane is Lane.BULK else category.lane,
        due_at=lambda _zone, _now: max(moment.at, now),
        local_time=moment.local,
        offset=moment.offset,
        expires_at=None,
        channels=None,
        occurrence=first.occurrence,
    )


def _sequence(order: Order, drafted: Plan, context: Context, found: Found) -> tuple[str | None, str | None]:
    """Returns a step's sequence and its newest notification. A step is not due yet, so it supersedes nothing."""
    if (sequence := plan.sequence_of(context, order.subject)) is None:
        return None, None
    if sequence == drafted.chains[0].sequence:
        return sequence, order.id
    latest = found.read(layout.sequence(order.recipient, sequence), Latest)
    return sequence, latest.notification_id if latest else None


def _is_duplicate(
    order: Order, drafted: Plan, branch: Branch, node: _Node, series: Series, found: Found, now: float
) -> bool:
    """Returns whether an earlier start made this same step within its type's `dedup_window`, and that still stands."""
    case = node.cases[0]
    if (key := _dedup_key(order, branch, case.context)) is None:
        return False
    earlier = found.read(key, Latest)
    if earlier and earlier.until > now and earlier.notification_id in series.step_ids:
        service = case.context.service
        step = service.table.get(layout.first_chain(earlier.notification_id), Chain)
        if step and not (step.stop or repeats.is_called_off(service, step)):
            return True
    until = now + (case.context.definition.dedup_window or 0)
    plan.become_latest(drafted, order._replace(id=case.chain.notification_id), key, found, until)
    return False


def _dedup_key(order: Order, branch: Branch, context: Context) -> Key | None:
    if order.occurrence or not context.definition.dedup_window:
        return None
    series = _series_name(order, order.subject.type)
    return layout.dedup(order.recipient, ids.hash_of(series, branch.path, order.data, salt=context.salt))


def _stopped_types(order: Order) -> list[str]:
    return order.context.service.catalogs.current().stops.get(order.subject.type, [])


def _series_name(order: Order, type_name: str) -> str:
    return ids.hash_of(type_name, order.subject.entity_id, *order.subject.scope)


def _series_key(order: Order, type_name: str) -> Key:
    return layout.series(order.recipient, _series_name(order, type_name))
