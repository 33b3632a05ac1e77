"""Where everything lives in the one table, and in its three sparse indexes.

The `due` index orders the items of one `line` by `wake`. The `list` index orders the items of one `owner` by `at`.
The `activity` index orders the chains of one `feed` by `place`.
"""

from tidings.channels import CHANNELS
from tidings.config import Config
from tidings.rules import ids
from tidings.rules.record import Key
from tidings.rules.values import DAY
from tidings.rules.vocabulary import Lane

DEAD_LETTERS = "dead"
TASKS_LINE = "tasks"
RUNNING_BROADCASTS = "running"
BROADCASTS = "broadcasts"
TENANTS = "tenants"
SCHEDULES = "schedules"
SUPPRESSIONS = "suppressions"
FEEDS = 16
"""The activity's shards. Each takes 1,000 writes a second."""


# A recipient's partition holds all that is theirs, so that erasure sweeps one place.


def profile(recipient: str) -> Key:
    return Key(recipient, "profile")


def chain(chain_id: str) -> Key:
    """Returns a chain's key.

    For a notification's id or a recipient's hash, it returns the prefix of their chains' keys.
    """
    return Key(ids.recipient_of(chain_id), f"n#{chain_id[ids.RECIPIENT_LENGTH :]}")


def first_chain(notification_id: str) -> Key:
    """Returns the first chain's key. A digest, or a notification with `routing: first`, has no other until a resend."""
    return chain(f"{notification_id}-0")


def is_chain(key: Key) -> bool:
    return key.name.startswith("n#")


def notification_id(chain_key: Key) -> str:
    return ids.notification_of(chain_key.partition + chain_key.name.removeprefix("n#"))


def body(recipient: str, name: str) -> Key:
    return Key(recipient, f"body#{name}")


def transcript(recipient: str, name: str, part: str = "") -> Key:
    return Key(recipient, f"transcript#{name}#{part}")


def bucket(recipient: str, channel: str, category: str, *scope: str) -> Key:
    return Key(recipient, "#".join(["limit", channel, category, *scope]))


def past_address(recipient: str, address_key: Key) -> Key:
    return Key(recipient, address_key.partition)


def address_named_by(key: Key) -> Key | None:
    """Returns the address's key, if this is the key of a `past_address`."""
    return Key(key.name, "suppression") if key.name.startswith("address#") else None


def dedup(recipient: str, content_hash: str) -> Key:
    return Key(recipient, f"dedup#{content_hash}")


def repeat(recipient: str, fingerprint: str) -> Key:
    return Key(recipient, f"repeat#{fingerprint}")


def sequence(recipient: str, sequence_hash: str) -> Key:
    return Key(recipient, f"sequence#{sequence_hash}")


def series(recipient: str, series_hash: str) -> Key:
    return Key(recipient, f"series#{series_hash}")


def schedule_note(recipient: str, schedule_id: str = "") -> Key:
    return Key(recipient, f"schedule#{schedule_id}")


def is_schedule_note(key: Key) -> bool:
    return key.name.startswith("schedule#")


def digest_window(recipient: str, group: str) -> Key:
    return Key(recipient, f"window#{group}")


def digest_entry(digest_id: str, position: str = "") -> Key:
    return Key(ids.recipient_of(digest_id), f"digest#{digest_id[ids.RECIPIENT_LENGTH :]}#{position}")


def inbox_entry(notification_id: str) -> Key:
    return Key(ids.recipient_of(notification_id), f"inbox#{notification_id}")


def notification_in_inbox(entry_key: Key) -> str:
    return entry_key.name.removeprefix("inbox#")


def unread(recipient: str, notification_id: str = "", is_seen: bool = False) -> Key:
    return Key(recipient, f"{'seen' if is_seen else 'unread'}#{notification_id}")


def listeners(recipient: str) -> Key:
    return Key(recipient, "listeners")


def subscription(recipient: str, topic: str = "") -> Key:
    return Key(recipient, f"topic#{topic}")


# Everything else.


def subscriber(topic: str, recipient: str = "") -> Key:
    """Returns a subscriber's key. Recipients are hashes, so DynamoDB can split a busy topic evenly with no shards."""
    return Key(f"topic#{topic}", recipient)


def topic(name: str = "") -> Key:
    return Key("topics", name)


def backfill() -> Key:
    return Key("backfill", "users")


def tenant(tenant_id: str) -> Key:
    return Key(f"tenant#{tenant_id}", "tenant")


def address(channel: str, address: str) -> Key:
    return Key(f"address#{ids.of_address(channel, CHANNELS[channel].identity(address))}", "suppression")


def address_bucket(channel: str, text: str, type_name: str) -> Key:
    return Key(address(channel, text).partition, f"limit#{type_name}")


def broadcast(broadcast_id: str) -> Key:
    return Key(f"broadcast#{broadcast_id}", "broadcast")


def recurrence(schedule_id: str) -> Key:
    """Returns a schedule's key. The id is hashed because it may name a user, and keys appear in logs."""
    return Key(f"schedule#{ids.hash_of(schedule_id, length=26)}", "schedule")


def is_recurrence(key: Key) -> bool:
    return key.name == "schedule"


def tally(broadcast_id: str, shard: int) -> Key:
    return Key(f"broadcast#{broadcast_id}#{shard}".removesuffix("#0"), "tally")


def statistics(shard: int, day: int, name: str = "") -> Key:
    return Key(f"statistics#{shard}", f"{day:07}#{name}")


def sample(name: str) -> Key:
    return Key(f"sample#{name}", "sample")


def breaker(channel: str, provider: str) -> Key:
    return Key(f"provider#{channel}#{provider}", "breaker")


def sender_breakers(channel: str) -> Key:
    return Key(f"provider#{channel}", "senders")


def account(channel: str, provider: str) -> Key:
    return Key(f"provider#{channel}#{provider}", "account")


def used_token(provider_kind: str, token: str) -> Key:
    return Key(f"callback#{ids.hash_of(provider_kind, token, length=26)}", "token")


def day_quota(channel: str, provider: str) -> Key:
    return Key(f"quota#{channel}#{provider}#daily", "quota")


def provider_turns(channel: str, provider: str, lane: Lane) -> Key:
    return Key(f"provider#{channel}#{provider}", f"line#{lane}")


def tenant_turns(channel: str, lane: Lane) -> Key:
    return Key(f"provider#{channel}", f"tenants#{lane}")


def quota(owner: str, period: int, window_end: int) -> Key:
    return Key(f"quota#{owner}#{period}#{window_end}", "quota")


def task(partition: str, name: str) -> Key:
    return Key(partition, f"task#{name}")


def fan_out_range(broadcast_id: str, number: int) -> Key:
    """Returns the key of a range's task. Each has a partition of its own, since it is written for every page."""
    return task(f"range#{broadcast_id}#{number}", "range")


def is_fan_out_range(key: Key) -> bool:
    return key.partition.startswith("range#")


def visit(since: float) -> Key:
    return task(f"visit#{since}", "visit")


def is_visit(key: Key) -> bool:
    return key.partition.startswith("visit#")


def shards() -> Key:
    return Key("shards", "due")


def upload(upload_id: str) -> Key:
    return Key(f"upload#{upload_id}", "upload")


def api_key(secret_hash: str = "") -> Key:
    return Key("keys", secret_hash)


CURRENT = "current"
"""Stands in for a version in the key of the edition that is in use."""


def edition(version: str) -> Key:
    return Key(f"catalog#{version}", "edition")


def version_in(edition_key: Key) -> str:
    return edition_key.partition.removeprefix("catalog#")


def publications() -> Key:
    return Key("catalog#history", "")


def publication(number: int) -> Key:
    """A later one sorts first."""
    return Key(publications().partition, f"{10**9 - number:010}")


def older_publication(version: str = "") -> Key:
    """Those of release 0.1.0 sort last. The key with no version is that of its last push."""
    return Key(publications().partition, f"older#{version}")


def retired_type(name: str) -> Key:
    return Key("catalog#retired", name)


def notification_type(version: str, name: str = "") -> Key:
    return Key(f"catalog#{version}", f"type#{name}")


# Lines and owners.


def due_line(channel: str, lane: Lane) -> str:
    return f"due#{channel}#{lane}"


def parked_line(channel: str, lane: Lane, way: str) -> str:
    return f"parked#{channel}#{lane}#{way}"


def schedules_line(tenant_id: str) -> str:
    return f"schedules#{tenant_id}"


def inbox_owner(recipient: str, is_archived: bool) -> str:
    return f"{'archive' if is_archived else 'inbox'}#{recipient}"


def address_owner(channel: str, address: str) -> str:
    return f"user#{ids.of_address(channel, CHANNELS[channel].identity(address))}"


def keep_until(start: float, config: Config) -> float:
    """Returns the expiry for a record that chains depend on. A chain may fail, be replayed on its last day and stay."""
    return start + (2 * config.retention_days + 7) * DAY
