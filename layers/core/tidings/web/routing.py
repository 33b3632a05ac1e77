"""Declares routes. One declaration gives a route its access rule, its validation and its OpenAPI entry.

A route's function takes the `Call`, its path's parameters by name, and a `body` or `query` typed with a model.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from tidings.clock import Deadline
from tidings.pipeline.service import Service
from tidings.rules.api_key import Scope
from tidings.rules.errors import Forbidden

MAX_BODY = 1024 * 1024

F = TypeVar("F", bound=Callable[..., Any])


@dataclass
class Call:
    service: Service
    method: str
    path: str
    query_string: str
    headers: Mapping[str, str]
    body: bytes
    deadline: Deadline
    """Work that can stop early and be continued must stop by this time."""
    caller: str = ""
    """Names who is asking. A change of preferences stores this as its source."""
    tenant: str | None = None
    """Set if the caller has a user's token that was made for one tenant."""
    reply_headers: dict[str, str] = field(default_factory=dict)

    def tenant_for(self, asked: str | None) -> str | None:
        """Returns the tenant that the call is confined to. Raises Forbidden if its token is for another."""
        if self.tenant and asked not in (None, self.tenant):
            raise Forbidden("forbidden", "This token was made for another tenant.")
        return self.tenant or asked


class Response(NamedTuple):
    """An answer that is not a model in JSON, such as a page or a file."""

    body: str | bytes
    content_type: str
    status: int = 200


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    function: Callable[..., BaseModel | Response | None]
    scopes: tuple[Scope, ...]
    """The key needs one of these scopes, or `admin`. If there are none, the route needs no key."""
    status: int = 200
    for_the_user: bool = False
    """The token of the user in its path is accepted too."""
    takes_idempotency_key: bool = False
    needs_body: bool = True
    max_body: int = MAX_BODY
    is_documented: bool = True
    writes: type[BaseModel] | None = None
    """The model of its answer, if the function writes the JSON itself."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """A parameter matches one segment of the path, but `{rest}` matches all that is left."""
        escaped = re.escape(self.path).replace(r"\{rest\}", "(?:.*)")
        return re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", escaped))

    def model(self, parameter: str) -> type[BaseModel] | None:
        hint = self.writes if self.writes and parameter == "return" else self.function.__annotations__.get(parameter)
        return hint if isinstance(hint, type) and issubclass(hint, BaseModel) else None


class Routes(list[Route]):
    def __call__(self, method: str, path: str, *scopes: Scope, **options: Any) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.append(Route(method, path, function, scopes, **options))
            return function

        return register
