"""Stores, finds and deletes tenants."""

from contextlib import suppress
from functools import partial

from pydantic import Field

from tidings import clock
from tidings.channels import CHANNELS
from tidings.clock import Deadline
from tidings.parallel import chunks
from tidings.pipeline.broadcasting import broadcasts
from tidings.pipeline.chains import visits, walk
from tidings.pipeline.chains.commit import change_all, commit, start_tasks
from tidings.pipeline.chains.drain import new_drain
from tidings.pipeline.inputs import Data, TenantId
from tidings.pipeline.recipients import consent
from tidings.pipeline.recipients.fields import merged_data, naming
from tidings.pipeline.service import Service
from tidings.rules import lifecycle
from tidings.rules.activity import Filter
from tidings.rules.address import without_name
from tidings.rules.broadcast import Broadcast
from tidings.rules.chain import Chain
from tidings.rules.errors import Invalid, NotFound, NotReady
from tidings.rules.policy import Brand, Settings
from tidings.rules.preferences import PreferenceChanges, Preferences, Stamp
from tidings.rules.schedule import RECOVERY
from tidings.rules.subject import Subject
from tidings.rules.task import Action, Task
from tidings.rules.tenant import OwnBrand, Tenant
from tidings.rules.values import Locale, Model, Zone
from tidings.rules.vocabulary import Lane
from tidings.store import layout, queries, rechecks, tenants
from tidings.store.table import Conflict, races


class TenantFields(Model):
    """Only what is named changes, and null clears it. `brand`, `data` and `preferences` merge by key."""

    id: TenantId | None = None
    name: str | None = Field(None, max_length=500)
    brand: Brand | None = None
    sender: str | None = Field(None, alias="from", min_length=1, examples=["Acme <hi@acme.example>"])
    reply_to: str | None = Field(None, min_length=1)
    locale: Locale | None = None
    timezone: Zone | None = None
    data: Data | None = None
    preferences: PreferenceChanges | None = None


def require(service: Service, tenant_id: str) -> Tenant:
    if tenant := tenants.find(service.table.fetch(tenants.keys(tenant_id)), tenant_id):
        return tenant
    raise NotFound("not_found", "There is no tenant with this id.")


def page(service: Service, limit: int, cursor: str | None) -> tuple[list[Tenant], str | None]:
    found, next_cursor = queries.owned_by(service.table, layout.TENANTS).records(Tenant, limit, cursor)
    return [tenant for tenant in found if tenant.exists], next_cursor


def put(service: Service, tenant_id: str, fields: TenantFields, caller: str) -> Tenant:
    if fields.id not in (None, tenant_id):
        raise Invalid("invalid_request", "id must be the one in the path.", "id")
    if fields.preferences:
        consent.check_names(service, fields.preferences, "preferences.")
        for name in ("muted", "timezone"):
            if getattr(fields.preferences, name):
                raise Invalid("invalid_request", f"preferences.{name} is only for users.", f"preferences.{name}")
    key = layout.tenant(tenant_id)
    for _ in races():
        before = service.table.get(key, Tenant) or Tenant(key=key, id=tenant_id)
        after = _merged(before, fields, Stamp(clock.now(), caller), service.catalogs.current().settings)
        with suppress(Conflict):
            if after != before:
                commit(service, after, *_rechecks(before, after))
            break
    return after


def delete(service: Service, tenant_id: str) -> None:
    """Empties the record and raises its epoch, which stops every send at once. A task then marks the work."""
    for _ in races():
        tenant = tenants.find(service.table.fetch(tenants.keys(tenant_id)), tenant_id)
        if tenant is None:
            return
        emptied = Tenant(key=tenant.key, revision=tenant.revision, epoch=tenant.epoch + 1, id=tenant_id)
        key = layout.task(tenant.key.partition, f"call-off#{tenant.epoch}")
        with suppress(Conflict):
            commit(service, emptied, Task.new(key, Action.CALL_OFF, clock.now(), tenant_id, epoch=emptied.epoch))
            return


def call_off(service: Service, task: Task, deadline: Deadline) -> float | None:
    """Cancels the broadcasts, chains and schedules that a tenant had before it was deleted. Returns when to go on."""

    def is_old(work: Broadcast | Subject) -> bool:
        return work.tenant == task.argument and work.tenant_epoch < task.epoch

    def visit(chains: list[Chain]) -> None:
        old = [chain for chain in chains if is_old(chain.subject)]
        drains = [new_drain()] if any(chain.needs_operator for chain in old) else []
        service.table.put_all(drains)  # They start last, but are stored first, so a crash cannot leave the DLQ full.
        change_all(service, old, partial(lifecycle.call_off, now=clock.now()))
        start_tasks(service, drains)

    running = list(queries.in_line(service.table, layout.RUNNING_BROADCASTS).rows())
    for broadcast in filter(is_old, service.table.read_all(running, Broadcast)):
        broadcasts.cancel(service, broadcast.id)
    # The newest chains may be in no line yet. They come first, since a visit may move them to one meanwhile.
    since, until = task.created_at - RECOVERY[Lane.STANDARD], task.created_at + walk.SECOND_LOOK
    with suppress(NotReady):
        for keys in visits.pages(service, Filter(since, until, tenant=task.argument), task.details):
            for some in chunks(keys, walk.PAGE):
                chains = (row.read(Chain) for row in service.table.fetch(some).values())
                visit([chain for chain in chains if chain.is_open])
            if deadline.passed:
                return clock.now()
    dead_letters = queries.in_line(service.table, layout.DEAD_LETTERS)
    ranges = [dead_letters, *walk.due_ranges(service), *walk.parked_ranges(service)]
    schedules = queries.in_line(service.table, layout.schedules_line(task.argument))
    return walk.walk(service, task, ranges, visit, schedules, deadline, twice=True)


def _rechecks(before: Tenant, after: Tenant) -> list[Task]:
    """Returns the tasks that move every hold, if the tenant's zone, quiet hours or digest choices have changed."""
    old, new = ((each.timezone, each.preferences.quiet_hours, each.preferences.digests) for each in (before, after))
    if not before.exists or old == new:
        return []
    return [rechecks.new(after.key.partition, tenant=after.id, wait=wait) for wait in (0, walk.SECOND_LOOK)]


def _merged(before: Tenant, fields: TenantFields, stamp: Stamp, settings: Settings) -> Tenant:
    given = fields.model_fields_set
    plain = {name: getattr(fields, name) for name in given & {"name", "locale", "timezone"}}
    tenant = before.model_copy(update=plain | {"created_at": before.created_at or stamp.at}, deep=True)
    if "brand" in given:
        brand = fields.brand
        tenant.brand = tenant.brand.model_copy(update=brand.model_dump(exclude_unset=True)) if brand else OwnBrand()
    if "data" in given:
        tenant.data = merged_data(tenant.data, fields.data, "data")
    if fields.preferences:
        tenant.preferences.apply(fields.preferences, stamp, CHANNELS)
    elif "preferences" in given:
        tenant.preferences = Preferences()
    email = CHANNELS["email"]
    for field, text in fields.model_dump(include={"sender", "reply_to"}, exclude_unset=True, by_alias=True).items():
        with naming(field):
            tenant.senders[field] = mailbox = email.tidy(field, text or "")
            if mailbox not in ("", before.senders.get(field)):
                email.check_new(text, without_name(mailbox), settings)
    tenant.senders = {field: mailbox for field, mailbox in tenant.senders.items() if mailbox}
    return tenant
