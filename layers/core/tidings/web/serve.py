"""Answers an API Gateway event by calling its route. The caller is authenticated before the body is read."""

import base64
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel

from tidings.clock import Deadline
from tidings.pipeline.chains import links
from tidings.pipeline.inputs import parse_tenant_id, parse_user_id, read_json, validate
from tidings.pipeline.service import invocation
from tidings.rules import ids
from tidings.rules.api_key import Scope
from tidings.rules.errors import Forbidden, Invalid, NotFound, Refusal, TooLarge, Unauthorized
from tidings.web.problems import as_problem, headers_for
from tidings.web.routing import Call, Response, Route, Routes

TIME_FOR_LONG_WORK = 20
"""Long work may take this many of the gateway's 30 seconds."""
MAX_ANSWER = 6_000_000

_IDS_IN_PATHS = {"user_id": parse_user_id, "tenant": parse_tenant_id}
_NEVER_EMPTY = {"tenant", "email", "phone"}
"""An empty value in a query counts as absent, except for these, whose absence would show what is someone else's."""
_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
# Tokens travel in a header, never in a cookie, so any site may call the routes that take one.
_FOR_BROWSERS = {
    "access-control-allow-origin": "*",
    "access-control-allow-headers": "authorization, content-type",
    "access-control-allow-methods": "GET, POST, PATCH, DELETE",
    "access-control-max-age": "7200",
}


class WrongMethod(Refusal):
    status = 405


def serve(routes: Routes, event: Mapping[str, Any]) -> dict[str, Any]:
    text = event.get("body") or ""
    body = base64.b64decode(text) if event.get("isBase64Encoded") else text.encode(errors="surrogatepass")
    with invocation() as service:
        headers, query = event.get("headers") or {}, event.get("rawQueryString") or ""
        method = event["requestContext"]["http"]["method"]
        call = Call(service, method, event["rawPath"], query, headers, body, Deadline(TIME_FOR_LONG_WORK))
        try:
            response = _answer(routes, method, call)
        except Exception as error:
            problem = as_problem(service, error)
            call.reply_headers |= headers_for(error, problem)
            response = Response(problem.model_dump_json(exclude_none=True), "application/problem+json", problem.status)
    content_type = {"content-type": response.content_type} if response.body else {}
    answer = {"statusCode": response.status, "headers": _HEADERS | content_type | call.reply_headers}
    if isinstance(response.body, bytes):
        return answer | {"body": base64.b64encode(response.body).decode(), "isBase64Encoded": True}
    return answer | {"body": response.body}


def _answer(routes: Routes, method: str, call: Call) -> Response:
    matches = [(route, match) for route in routes if (match := route.pattern.fullmatch(call.path))]
    if not matches:
        raise NotFound("not_found", "There is no such route.")
    if any(route.for_the_user for route, _ in matches):
        call.reply_headers |= _FOR_BROWSERS
        if method == "OPTIONS":
            return Response("", "", 204)
    for route, match in matches:
        if route.method == ("GET" if method == "HEAD" else method):
            _authorise(route, call, match.groupdict().get("user_id"))
            result = route.function(call, **_arguments(route, call, match.groupdict()))
            if isinstance(result, BaseModel):
                return json_response(result.model_dump_json(), route.status)
            return result or Response("", "", 204)
    call.reply_headers["allow"] = ", ".join(sorted({route.method for route, _ in matches}))
    raise WrongMethod("method_not_allowed", f"This route takes {call.reply_headers['allow']}.")


def json_response(body: str, status: int = 200) -> Response:
    """Raises `Invalid` if the body is too large. Lambda would drop it and give the caller a bare 500."""
    if size_on_lambda(body) > MAX_ANSWER:
        raise Invalid("answer_too_large", "The answer would be over 6 MB. Ask for fewer items at a time.", "limit")
    return Response(body, "application/json", status)


def size_on_lambda(body: str) -> int:
    """Lambda writes the body as a JSON string, which escapes its quotes and backslashes."""
    return len(body.encode()) + body.count('"') + body.count("\\")


def bearer_token(headers: Mapping[str, str]) -> str | None:
    scheme, _, token = headers.get("authorization", "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def _authorise(route: Route, call: Call, user_id: str | None) -> None:
    if not route.scopes:
        return
    if not (secret := bearer_token(call.headers)):
        raise Unauthorized("unauthorized", "Send an API key in the header `Authorization: Bearer KEY`.")
    if secret.startswith(links.TOKEN_PREFIX):
        access = links.open_token(call.service, secret, links.TO_CALL)
        if not (route.for_the_user and user_id and ids.of_user(user_id) == access.recipient):
            raise Forbidden("forbidden", "A user's token opens only that user's inbox, devices and preferences.")
        call.caller, call.tenant = "user", access.tenant
        return
    key = call.service.keys.authenticate(secret)
    if not {Scope.ADMIN, *route.scopes} & set(key.scopes):
        raise Forbidden("forbidden", f"This route needs a key with the scope {' or '.join(route.scopes)}.")
    call.service.keys.charge(key)
    call.caller = f"api:{key.name}"


def _arguments(route: Route, call: Call, from_path: dict[str, str]) -> dict[str, Any]:
    if len(call.body) > route.max_body:
        raise TooLarge("too_large", f"The body may be at most {route.max_body // 2**20} MB.")
    arguments: dict[str, Any] = dict(from_path)
    for name in from_path.keys() & _IDS_IN_PATHS.keys():
        try:
            _IDS_IN_PATHS[name](from_path[name])
        except ValueError as error:
            raise Invalid("invalid_request", f"The id in the path {error}.", "id") from None
    if model := route.model("query"):
        arguments["query"] = validate(model, _query(call))
    if model := route.model("body"):
        # Some clients cannot give a DELETE a body, so its fields may come in the query.
        may_be_empty = route.method == "DELETE" or not route.needs_body
        fields = _query(call) if may_be_empty and not call.body else read_json(call.body)
        arguments["body"] = validate(model, fields)
    return arguments


def _query(call: Call) -> dict[str, str]:
    """Returns the query's fields. Raises Invalid if one has two values, since using either would ignore the other."""
    query: dict[str, str] = {}
    for name, value in parse_qsl(call.query_string, keep_blank_values=True):
        if (value or name in _NEVER_EMPTY) and query.setdefault(name, value) != value:
            raise Invalid("invalid_request", f"{name[:100]} is given more than once in the query.", name[:100])
    return query
