"""Makes status events. Each is stored in the same write as its change, so a crash loses none."""

import secrets
from typing import Any

from tidings import clock
from tidings.pipeline.service import Service
from tidings.rules.chain import Chain
from tidings.rules.delivery import Act
from tidings.rules.events import Event
from tidings.rules.profile import Profile
from tidings.rules.task import Action, Task
from tidings.rules.times import rfc3339
from tidings.rules.vocabulary import Reason
from tidings.store import layout

StatusEvent = dict[str, Any]


def are_wanted(service: Service) -> bool:
    return bool(_sinks(service))


def for_chains(service: Service, chains: list[Chain]) -> list[Task]:
    """Returns a task for each place that wants to hear of these changes. The chains of a write are one recipient's."""
    told = [(name, chain, event) for chain in chains for event in chain.events for name in _names(event)]
    if not (told and are_wanted(service)):
        return []
    events = [_event(f"notification.{name}", _data(chain, event)) for name, chain, event in told]
    return _tasks(service, chains[0].recipient, min(chain.epoch for chain in chains), events)


def for_unsubscribe(service: Service, profile: Profile, **what: Any) -> list[Task]:
    user_id = profile.user.id if profile.user else None
    event = _event("user.unsubscribed", {"user_id": user_id, **what})
    return _tasks(service, profile.key.partition, profile.epoch, [event])


def _names(event: Event) -> list[str]:
    if event.subject.is_selftest:
        return []
    if event.interaction:  # An unsubscribe has an event of its own, which says what was turned off.
        return [] if event.interaction.act is Act.UNSUBSCRIBED else [event.interaction.act]
    final = [event.status.value] if event.is_new_status and not event.status.is_open else []
    return [*final, *([Act.READ] if event.reason is Reason.READ else [])]


def _data(chain: Chain, event: Event) -> dict[str, Any]:
    subject, interaction = event.subject, event.interaction
    data = {
        "notification_id": event.notification_id,
        "notification_type": subject.type,
        "user_id": subject.user_id,
        "tenant": subject.tenant,
        "entity_id": subject.entity_id,
        "tags": subject.tags,
        "broadcast_id": subject.broadcast_id,
        "digest_id": chain.digest_id,
        "accepted_at": rfc3339(chain.created_at),
    }
    if interaction and interaction.act is Act.READ:  # An app does not say where it was read.
        return data | dict.fromkeys(("channel", "provider", "status", "reason"))
    data |= {"channel": event.channel, "provider": event.provider, "status": event.status, "reason": event.reason}
    return data | ({"url": interaction.url, "machine": interaction.machine} if interaction else {})


def _event(name: str, data: dict[str, Any]) -> StatusEvent:
    return {"id": f"evt_{secrets.token_hex(10)}", "type": name, "timestamp": rfc3339(clock.now()), "data": data}


def _sinks(service: Service) -> list[str]:
    settings = service.catalogs.current().settings.status_events
    return [sink for sink in ("eventbridge", "webhook") if getattr(settings, sink, None)]


def _tasks(service: Service, recipient: str, epoch: int, events: list[StatusEvent]) -> list[Task]:
    """Returns a task for each sink. One write's events share a task, so that they never outgrow its transaction."""
    keys = {sink: layout.task(recipient, f"{events[0]['id']}#{sink}") for sink in _sinks(service)}
    now, details = clock.now(), {"events": events}
    return [Task.new(key, Action.PUBLISH, now, sink, details, epoch=epoch) for sink, key in keys.items()]
