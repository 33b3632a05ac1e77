"""Shortens intake's first request, by making what it will need while it waits for DynamoDB and SQS."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from tidings import aws
from tidings.cold_start import without_collecting
from tidings.parallel import raising, try_in_parallel
from tidings.pipeline.intake.requests import NotificationRequest
from tidings.pipeline.service import service
from tidings.rules.api_key import ApiKey
from tidings.rules.chain import Chain, Schedule
from tidings.rules.delivery import Delivery
from tidings.rules.edition import Edition, StoredType
from tidings.rules.profile import Profile
from tidings.rules.subject import Subject
from tidings.web.views import DeliveryView, HistoryEntry, NotificationView

T = TypeVar("T")

_TO_PLAN = (ApiKey, NotificationRequest, Edition, StoredType, Subject, Profile, Delivery, Schedule, Chain)
_TO_ANSWER = (HistoryEntry, DeliveryView, NotificationView)
_TURN_SECONDS = 0.0002
"""A call gives up the GIL at each use of its socket. By default it would then wait 5 ms to have it back."""

_is_prepared = False


def preparing_meanwhile(answer: Callable[[], T]) -> T:
    """Returns the answer. It never depends on the preparation, since it makes whatever it finds missing."""
    global _is_prepared
    if _is_prepared:
        return answer()
    _is_prepared = True
    service()  # This never waits, so a thread would only take turns with it.
    calls: list[Callable[[], Any]] = [answer, _prepare]
    usual_turn = sys.getswitchinterval()
    sys.setswitchinterval(_TURN_SECONDS)
    with without_collecting():
        outcome: T | Exception = try_in_parallel(lambda call: call(), calls)[0]
    sys.setswitchinterval(usual_turn)
    return raising(outcome)


def _prepare() -> None:
    """Works in the order of a request's needs."""
    for model in _TO_PLAN:
        model.model_rebuild()
    import_module("tidings.catalog.render")
    aws.client("sqs")
    for view in _TO_ANSWER:
        view.model_rebuild()
