"""Publishes stored status events, to EventBridge or a webhook."""

import json
from typing import Any

from tidings import aws, clock
from tidings.clock import Deadline
from tidings.pipeline.service import Service
from tidings.rules.attempts import backoff
from tidings.rules.errors import MissingSecret
from tidings.rules.policy import Retry, StatusEvents
from tidings.rules.reports import Result
from tidings.rules.schedule import TIME_TO_LEAVE
from tidings.rules.task import Task
from tidings.rules.vocabulary import Outcome
from tidings.telemetry import logger

_RETRY = Retry.model_construct(base=60, cap=3600, jitter="none")


def publish(service: Service, task: Task, deadline: Deadline) -> float | None:
    """Sends a task's status events in order. Returns when to go on with the rest, or None if none is left."""
    settings, events = service.catalogs.current().settings.status_events or StatusEvents(), task.details["events"]
    while events:
        if task.argument == "eventbridge":
            result = _to_bus(service, events[0])
        elif settings.webhook:
            result = _to_webhook(service, settings.webhook.url, settings.webhook.secret.secret, events[0])
        else:
            return None
        now = clock.now()
        if result.outcome is not Outcome.OK:
            logger.warning("A status event was not taken", extra={"event_id": events[0]["id"], "error": result.error})
            if not result.block and now <= task.created_at + TIME_TO_LEAVE:  # A 410 asks for no more tries.
                return now + max(backoff(_RETRY, task.runs + 1, 0), min(result.retry_after or 0, TIME_TO_LEAVE))
            service.metrics.count("EventsDropped")
        del events[0]
        if events and deadline.passed:
            return now
    return None


def _to_bus(service: Service, event: dict[str, Any]) -> Result:
    entry = {"EventBusName": service.config.event_bus, "Source": "tidings", "DetailType": event["type"]}
    reply = aws.client("events").put_events(Entries=[entry | {"Detail": json.dumps(event)}])
    error = reply["Entries"][0].get("ErrorCode")
    return Result(Outcome.TRANSIENT if error else Outcome.OK, error=error)


def _to_webhook(service: Service, url: str, secret_name: str, event: dict[str, Any]) -> Result:
    from tidings.providers.webhook import post_signed  # It loads an HTTP client, which most workers never need.

    try:
        return post_signed(url, service.vault.get(secret_name), event["id"], event)
    except MissingSecret:
        return Result(Outcome.MISCONFIGURED, error=f"The secret {secret_name} is not set.")
