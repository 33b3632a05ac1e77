"""Shortens a function's cold start, and sets up its garbage collector."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""A batch holds thousands of objects and then frees them all. By default, the collector would keep walking them."""


@contextmanager
def loading() -> Iterator[None]:
    """Turns the garbage collector off around imports, and starts reading the trusted roots."""
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "true"  # The layer has none, and the search is slow.
    with without_collecting():
        from botocore.utils import EVENT_ALIASES

        from tidings import aws

        aws.start_reading_trusted_roots()
        EVENT_ALIASES.clear()  # botocore searches these old names for each new event, and our services need none.
        yield


@contextmanager
def without_collecting() -> Iterator[None]:
    """Turns the garbage collector off, and keeps what was made meanwhile out of its later walks.

    Imports make many objects and hardly any garbage, so collecting would waste a tenth of a cold start.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
