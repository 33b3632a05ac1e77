"""Decides in which indexes a record is listed, and when it expires. `layout.py` has the names."""

import zlib
from typing import Any

from tidings import clock
from tidings.config import Config
from tidings.rules import activity, selftest
from tidings.rules.address import MISSES_COUNT_FOR, Address
from tidings.rules.api_key import ApiKey
from tidings.rules.broadcast import Broadcast
from tidings.rules.chain import Chain
from tidings.rules.expiring import Expiring
from tidings.rules.inbox import InboxEntry
from tidings.rules.limits import Bucket
from tidings.rules.profile import Profile
from tidings.rules.record import Record
from tidings.rules.recurrence import Recurrence
from tidings.rules.shards import Shards
from tidings.rules.task import Task
from tidings.rules.tenant import Tenant
from tidings.rules.values import DAY
from tidings.store import layout

ATTRIBUTES = frozenset({"feed", "place", "marks", "line", "wake", "owner", "at", "type", "entity", "ttl"})
"""Every name that `attributes` may return."""


def sharded_line(record: Record) -> str | None:
    """Returns the line in which a task or an open chain waits."""
    if isinstance(record, Chain) and record.is_open and not record.schedule.awaits_visit:
        channel, lane, parked_for = record.current.channel, record.schedule.lane, record.schedule.parked_for
        return layout.due_line(channel, lane) if parked_for is None else layout.parked_line(channel, lane, parked_for)
    return layout.TASKS_LINE if isinstance(record, Task) else None


def shard_of(record: Record, in_use: Shards | None) -> str:
    line = sharded_line(record) or ""
    count = in_use.to_write(line, clock.now()) if in_use else 1
    return f"{line}#{zlib.crc32(''.join(record.key).encode()) % count}"


def attributes(record: Record, config: Config, in_use: Shards | None = None) -> dict[str, Any]:
    """Returns a record's index keys and its time to live. A value of None leaves that attribute out."""
    match record:
        case Chain():
            return _of_chain(record, in_use, config)
        case Task():
            return {"line": shard_of(record, in_use), "wake": record.wake_at}
        case Profile(user=user) if user:
            # A profile has no other use for the indexes, so each finds it by one address at no extra write.
            email, phone = user.addresses.get("email"), user.addresses.get("phone")
            by_email = {"owner": layout.address_owner("email", email), "at": 0} if email else {}
            return by_email | ({"line": layout.address_owner("sms", phone), "wake": 0} if phone else {})
        case Broadcast() if selftest.is_reserved(record.type):
            return {"ttl": layout.keep_until(record.starts_at, config)}
        case Broadcast():
            running = {"line": layout.RUNNING_BROADCASTS, "wake": record.starts_at} if record.is_fanning_out else {}
            ttl = layout.keep_until(
                max(record.starts_at + record.spread, record.last_due_at, record.last_step_at), config
            )
            # Ranges write here only as they end, and a daily quota can hold them up for months.
            return running | {
                "owner": layout.BROADCASTS,
                "at": record.created_at,
                "ttl": None if record.open_ranges else ttl,
            }
        case Tenant() if record.exists:
            return {"owner": layout.TENANTS, "at": record.created_at}
        case Recurrence():
            by_tenant = {"line": layout.schedules_line(record.tenant), "wake": 0} if record.tenant else {}
            return by_tenant | {"owner": layout.SCHEDULES, "at": record.created_at}
        case Address() if record.blocks:
            return {"owner": layout.SUPPRESSIONS, "at": record.updated_at}
        case Address() if record.holders is None:
            return {"ttl": max([record.updated_at, *(at + MISSES_COUNT_FOR for at in record.misses.values())])}
        case InboxEntry():
            owner = layout.inbox_owner(record.key.partition, record.archived_at is not None)
            return {"owner": owner, "at": record.at, "ttl": record.until}
        case Expiring():
            return {"ttl": record.until}
        case ApiKey():
            return {"ttl": record.expires_at}
        case Bucket():
            return {"ttl": max(record.full_at, record.last_turn) + DAY}
    return {}


def _of_chain(chain: Chain, in_use: Shards | None, config: Config) -> dict[str, Any]:
    feed = zlib.crc32(chain.notification_id.encode()) % layout.FEEDS
    subject, schedule = chain.subject, chain.schedule
    found: dict[str, Any] = {}
    if not subject.is_selftest:
        found |= {"feed": str(feed), "place": activity.place(chain), "marks": activity.marks(chain)}
    if not chain.collection:
        found |= {"owner": chain.recipient, "at": chain.created_at, "type": subject.type, "entity": subject.entity_id}
    if chain.is_open:
        return found | {"line": None if schedule.awaits_visit else shard_of(chain, in_use), "wake": schedule.wake_at}
    if chain.is_dead_letter and not subject.is_selftest:
        found |= {"line": layout.DEAD_LETTERS, "wake": schedule.ended_at}
    needed_until = max([schedule.ended_at or chain.created_at, *(step.due_at for step in chain.follow_ups)])
    return found | {"ttl": needed_until + config.retention_days * DAY}
