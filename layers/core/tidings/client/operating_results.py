"""The answers of the methods in `operating.py`, as objects. `/openapi.json` describes each field."""

from datetime import datetime
from typing import Any

from tidings.client.decoding import Result


class DeadLetter(Result):
    id: str
    notification_id: str
    type: str
    user_id: str | None
    channel: str
    to: str | None
    reason: str | None
    error: str | None
    provider: str | None
    attempts: int
    failed_at: datetime | None
    may_have_arrived: bool
    needs_operator: bool


class Replayed(Result):
    replayed: int
    skipped: int


class Difference(Result):
    added: list[str]
    changed: list[str]
    removed: list[str]


class Changes(Result):
    types: Difference
    settings: Difference
    files: Difference
    risks: list[str]


class CatalogDiff(Result):
    stack: str
    version: str
    replaces: str
    changes: Changes


class CatalogVersion(Result):
    version: str
    types: int
    environment: str | None
    published_at: datetime | None
    published_by: str | None
    is_rollback: bool


class Published(Result):
    version: str
    types: int
    channels_not_deployed: list[str]
    changes: Changes


class TypeSummary(Result):
    name: str
    category: str
    description: str | None
    channels: list[str]
    routing: str
    locales: list[str]
    example: dict[str, Any] | None


class Catalog(Result):
    version: str | None
    environment: str | None
    published_at: datetime | None
    default_locale: str
    types: list[TypeSummary]


class Sample(Result):
    channel: str
    is_digest: bool
    content: dict[str, Any] | None
    error: str | None


class NotificationType(Result):
    name: str
    definition: dict[str, Any]
    samples: list[Sample]


class ApiKey(Result):
    id: str
    name: str
    scopes: list[str]
    quota: str | None
    created_at: datetime
    revoked_at: datetime | None


class CurrentKey(ApiKey):
    stack: str
    environment: str | None


class CreatedKey(ApiKey):
    key: str

    def __repr__(self) -> str:
        return f"CreatedKey({self.json | {'key': '...'}!r})"


class Secret(Result):
    name: str
    updated_at: datetime


class QueueDepth(Result):
    channel: str
    lane: str
    depth: int


class ProviderState(Result):
    channel: str
    name: str
    kind: str
    breaker: str
    opened_at: datetime | None
    failures: int


class Overview(Result):
    stack: str
    queues: list[QueueDepth]
    dead_letters: int
    dlq_depth: int
    rejected_events: int
    providers: list[ProviderState]


class Selftest(Result):
    stack: str
    now: datetime
    obstacles: dict[str, str]


class Finding(Result):
    check: str
    status: str
    detail: str
    advice: str | None


class Diagnosis(Result):
    stack: str
    healthy: bool
    findings: list[Finding]
