import gc
import subprocess
import sys

import botocore.session
import pytest

from layers.core.assemble import AWS_SERVICES
from tests.service.shop import ANA, kind
from tidings.cold_start import loading
from tidings.web import first_request


def test_garbage_collection_resumes_even_if_loading_fails():
    with pytest.raises(ImportError), loading():
        assert not gc.isenabled()
        raise ImportError

    assert gc.isenabled()


@pytest.fixture
def first(world, monkeypatch):
    """Makes the next request intake's first, on real threads."""
    world.publish({"order": kind("email")})
    world.user("ana", **ANA)
    world.threads = True
    monkeypatch.setattr(first_request, "_is_prepared", False)
    return lambda: world.post("/v1/notifications", {"type": "order", "to": "ana"})


def test_only_the_first_request_prepares_and_it_leaves_nothing_running(first, monkeypatch):
    prepare, ended = first_request._prepare, []
    monkeypatch.setattr(first_request, "_prepare", lambda: ended.append(prepare()))

    for _ in range(2):
        assert first().status_code == 202
        assert len(ended) == 1


def test_a_request_is_accepted_even_if_the_preparation_fails(first, monkeypatch):
    monkeypatch.setattr(first_request, "_prepare", lambda: 1 / 0)

    assert first().status_code == 202


def test_no_handler_of_botocores_reaches_our_services_by_an_old_name():
    check = """
from botocore.handlers import BUILTIN_HANDLERS
from botocore.utils import EVENT_ALIASES
print(*{EVENT_ALIASES.get(part, "") for event, *_ in BUILTIN_HANDLERS for part in event.split(".")})
"""
    session = botocore.session.Session()
    ours = {session.get_service_model(name).service_id.hyphenize() for name in AWS_SERVICES}

    assert words_from(check) and not ours & words_from(check)


def test_intake_starts_without_what_a_plain_request_never_needs_or_needs_later():
    loaded = words_from("import sys, tidings.web.intake, tidings.web.first_request; print(*sys.modules)")

    assert not loaded & {"jinja2", "tidings.providers", "tidings.rules.reports", "tidings.pipeline.chains.amend"}


def words_from(program):
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
