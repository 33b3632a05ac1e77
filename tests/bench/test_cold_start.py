import gc

import pytest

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
