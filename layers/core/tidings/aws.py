"""AWS clients. They come from botocore, the core of boto3, which loads faster without the rest."""

import os
import time
from contextlib import suppress
from functools import cache, lru_cache, partial
from ssl import SSLContext
from threading import Lock
from typing import Any, cast
from urllib.parse import urlsplit

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.handlers import add_retry_headers

from tidings.parallel import MAX_THREADS, in_background

ERRORS: tuple[type[Exception], ...] = (BotoCoreError, ClientError)

CONNECTION_SECONDS = 50
"""A connection is reused only within this time, which is under the minute after which servers drop an idle one."""

_making_a_client = Lock()  # Clients are thread-safe, but a session is not.


@cache
def session() -> Any:
    return botocore.session.get_session()


@cache
def client(name: str) -> Any:
    """Returns a client that retries, for our own resources."""
    return _make(name, attempts=4, read_timeout=4)


@cache
def sender(name: str) -> Any:
    """Returns a client that never retries, for calls such as a send, which a retry might do twice."""
    return _make(name, attempts=1, read_timeout=10)


@cache
def impatient_client(name: str, endpoint_url: str) -> Any:
    """Returns a client that tries once and soon gives up, for calls that the work can do without."""
    return _make(name, attempts=1, read_timeout=2, endpoint_url=endpoint_url)


def _make(name: str, attempts: int, read_timeout: int, endpoint_url: str | None = None) -> Any:
    config = Config(
        connect_timeout=2,
        read_timeout=read_timeout,
        retries={"mode": "standard", "total_max_attempts": attempts},
        max_pool_connections=MAX_THREADS,
        tcp_keepalive=True,
        parameter_validation=False,  # AWS checks them anyway.
        user_agent="tidings",  # botocore would build a long one twice for each request.
        # Without these, botocore signs an S3 URL in the old way, which does not cover the size, and for a global host.
        **({"signature_version": "s3v4", "s3": {"addressing_style": "path"}} if name == "s3" else {}),
        request_checksum_calculation="when_required",
    )
    with _making_a_client:
        made = session().create_client(name, endpoint_url=endpoint_url, config=config)
        _share_trusted_roots(made)
    _remember_pools(made)
    _renew_connections(made)
    # These headers only tell AWS which try this is, and making and signing them takes a tenth of a request's time.
    made.meta.events.unregister("request-created", add_retry_headers)
    made.meta.events.register("before-call", _name_host)
    return made


def _name_host(params: dict[str, Any], **_: Any) -> None:
    """Without this header, botocore works the host out three times for each request."""
    params["headers"]["Host"] = urlsplit(params["url"]).netloc


def _renew_connections(made: Any) -> None:
    """Makes a client drop its pooled connections whenever any could be older than CONNECTION_SECONDS.

    A server's closing of a connection can go unnoticed while Lambda has frozen the process. The age is measured on
    the wall clock, because the monotonic one may stand still meanwhile. Requests in flight are not disturbed.
    """
    renewed_at, renewing = time.time(), Lock()

    def renew(**_: Any) -> None:
        nonlocal renewed_at
        with renewing:
            if time.time() - renewed_at > CONNECTION_SECONDS:
                made.close()
                _remember_pools(made)
                renewed_at = time.time()

    made.meta.events.register("request-created", renew)


def _remember_pools(made: Any) -> None:
    """Keeps the pool that serves a URL, and forgets any kept before. urllib3 would work it out for each request.

    Like the shared roots, this uses private attributes, and only saves time.
    """
    with suppress(AttributeError):
        pools = made._endpoint.http_session._manager
        pools.connection_from_url = lru_cache(4)(partial(type(pools).connection_from_url, pools))


def _share_trusted_roots(made: Any) -> None:
    """Gives a client the shared TLS context, through private attributes, because botocore has no option for it.

    This only saves time. The layer pins a botocore that has them, and with any other the client works without it.
    """
    with suppress(AttributeError, ImportError, TypeError):
        made._endpoint.http_session._manager.connection_pool_kw["ssl_context"] = _tls()


def start_reading_trusted_roots() -> None:
    """Reads the roots that botocore will ask for, on a thread. OpenSSL releases the GIL, so imports go on meanwhile."""
    with suppress(AttributeError, ImportError, TypeError):
        from botocore.httpsession import get_cert_path

        bundle = os.environ.get("AWS_CA_BUNDLE") or os.environ.get("REQUESTS_CA_BUNDLE") or get_cert_path(True)
        load = _tls().load_verify_locations
        in_background(lambda: load(bundle, None, None))


@cache
def _tls() -> SSLContext:
    """Returns a context that reads the trusted roots once. botocore would spend 15 ms on them for each connection."""
    from botocore.httpsession import create_urllib3_context

    context: Any = create_urllib3_context()
    load_once, loading = cache(context.load_verify_locations), Lock()

    def load_verify_locations(*locations: str | None) -> None:
        with loading:
            load_once(*locations)

    context.load_verify_locations = load_verify_locations
    return cast(SSLContext, context)
