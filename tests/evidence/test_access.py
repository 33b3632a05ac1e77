"""Every route against every kind of caller. The table is written from the contract, not from the routes."""

import re

import pytest

from tests.evidence.workload import TYPES, ok
from tidings.web.app import routes

# Who may call each route, besides an admin key. `token` is the token of the user in the path.
TABLE = """
GET    /                                           anyone
GET    /console                                    anyone
GET    /console/                                   anyone
GET    /console/{version}/{name}                   anyone
GET    /elements.js                                anyone
GET    /elements/words/{locale}                    anyone
GET    /health                                     anyone
GET    /openapi.json                               anyone
GET    /unsubscribe/{token}                        anyone
POST   /unsubscribe/{token}                        anyone
GET    /preferences/{token}                        anyone
POST   /preferences/{token}                        anyone
GET    /unsubscribe/{token}/{rest}                 anyone
POST   /unsubscribe/{token}/{rest}                 anyone
GET    /unsubscribe/                               anyone
POST   /unsubscribe/                               anyone
GET    /unsubscribe                                anyone
POST   /unsubscribe                                anyone
GET    /preferences/{token}/{rest}                 anyone
POST   /preferences/{token}/{rest}                 anyone
GET    /preferences/                               anyone
POST   /preferences/                               anyone
GET    /preferences                                anyone
POST   /preferences                                anyone
GET    /click/{rest}                               anyone
GET    /open/{token}                               anyone
POST   /v1/receipts/{channel}/{provider}           anyone

POST   /v1/notifications                           send
POST   /v1/notifications/batch                     send
POST   /v1/notifications/{notification_id}/cancel  send
POST   /v1/notifications/{notification_id}/resend  send users
POST   /v1/files                                   send
POST   /v1/broadcasts                              send
POST   /v1/broadcasts/{broadcast_id}/cancel        send
POST   /v1/users/{user_id}/notifications/cancel    send
PUT    /v1/schedules/{schedule_id}                 send
DELETE /v1/schedules/{schedule_id}                 send
GET    /v1/broadcasts                              send read
GET    /v1/broadcasts/{broadcast_id}               send read

POST   /v1/notifications/preview                   read
GET    /v1/notifications/{notification_id}         read
GET    /v1/users/{user_id}/notifications           read
GET    /v1/schedules                               read
GET    /v1/schedules/{schedule_id}                 read
GET    /v1/dead-letters                            read
GET    /v1/dead-letters/count                      read
GET    /v1/keys/current                            send users read
GET    /v1/catalog                                 read
GET    /v1/catalog/versions                        read
GET    /v1/catalog/versions/{version}/diff         read
GET    /v1/catalog/types/{name}                    read
GET    /v1/overview                                read
GET    /v1/notifications                           read
GET    /v1/notifications/{notification_id}/content read
GET    /v1/stats                                   read

GET    /v1/users                                   users
POST   /v1/users/batch                             users
GET    /v1/users/{user_id}/export                  users
GET    /v1/users/{user_id}                         users
PUT    /v1/users/{user_id}                         users
DELETE /v1/users/{user_id}                         users
POST   /v1/users/{user_id}/token                   users
POST   /v1/users/{user_id}/devices                 users token
DELETE /v1/users/{user_id}/devices                 users token
GET    /v1/users/{user_id}/preferences             users token
GET    /v1/users/{user_id}/preferences/options     users token
PATCH  /v1/users/{user_id}/preferences             users token
GET    /v1/users/{user_id}/inbox                   users token
POST   /v1/users/{user_id}/inbox/read              users token
POST   /v1/users/{user_id}/inbox/seen              users token
POST   /v1/users/{user_id}/inbox/unread            users token
POST   /v1/users/{user_id}/inbox/archive           users token
POST   /v1/users/{user_id}/inbox/unarchive         users token
GET    /v1/tenants                                 users
GET    /v1/tenants/{tenant}                        users
PUT    /v1/tenants/{tenant}                        users
DELETE /v1/tenants/{tenant}                        users
GET    /v1/topics                                  users
GET    /v1/topics/{topic}                          users send
GET    /v1/topics/{topic}/subscribers              users
POST   /v1/topics/{topic}/subscribers              users
DELETE /v1/topics/{topic}/subscribers              users
POST   /v1/opt-outs                                users
GET    /v1/suppressions                            users
POST   /v1/suppressions                            users
DELETE /v1/suppressions                            users
POST   /v1/suppressions/batch                      users

POST   /v1/dead-letters/replay
POST   /v1/dead-letters/discard
PUT    /v1/catalog
POST   /v1/catalog/diff
POST   /v1/catalog/rollback
GET    /v1/doctor
PUT    /v1/selftests/{run_id}
DELETE /v1/selftests/{run_id}
GET    /v1/keys
POST   /v1/keys
DELETE /v1/keys/{key_id}
GET    /v1/secrets
PUT    /v1/secrets/{name}
DELETE /v1/secrets/{name}
"""
ACCESS = {(method, path): set(who) for method, path, *who in map(str.split, filter(None, TABLE.splitlines()))}
LET_IN = "let in"


@pytest.fixture
def world(world):
    world.publish({name: TYPES[name] for name in ("transactional", "promotional", "everywhere")})
    world.user("ana", email="ana@example.com")
    world.user("bob")
    return world


def new_key(world, *scopes, **options):
    return ok(world.post("/v1/keys", {"name": "app", "scopes": scopes, **options}))


def token_of(world, user_id):
    return ok(world.post(f"/v1/users/{user_id}/token"))["token"]


def outcomes(world, secret):
    """Each path names `ana`. There is no body, since who is asking is settled first."""

    def outcome(method, path):
        response = world.request(method, re.sub(r"\{\w+\}", "ana", path), key=secret)
        assert response.status_code < 500 and response.status_code != 405
        return response.status_code if response.status_code in (401, 403) else LET_IN

    return {route: outcome(*route) for route in ACCESS}


def expected(*rights, otherwise):
    return {route: LET_IN if who & {"anyone", *rights} else otherwise for route, who in ACCESS.items()}


def test_the_table_has_a_row_for_every_route():
    assert sorted((route.method, route.path) for route in routes) == sorted(ACCESS)


def test_an_admin_key_opens_everything(world):
    assert outcomes(world, new_key(world, "admin")["key"]) == dict.fromkeys(ACCESS, LET_IN)


@pytest.mark.parametrize("scopes", [["send"], ["users"], ["read"], ["send", "users", "read"]], ids="+".join)
def test_a_key_opens_the_routes_of_its_scopes(world, scopes):
    assert outcomes(world, new_key(world, *scopes)["key"]) == expected(*scopes, otherwise=403)


def test_a_token_opens_its_own_users_inbox_devices_and_preferences(world):
    token = token_of(world, "ana")
    world.advance("59m59s")

    assert outcomes(world, token) == expected("token", otherwise=403)


def test_another_users_token_opens_nothing(world):
    assert outcomes(world, token_of(world, "bob")) == expected(otherwise=403)


def no_key(world):
    return None


def an_unknown_key(world):
    return new_key(world, "admin")["key"][:-1]


def a_revoked_key(world):
    key = new_key(world, "admin")
    ok(world.get("/v1/keys", key=key["key"]))
    ok(world.delete(f"/v1/keys/{key['id']}"))
    return key["key"]


def a_keys_stored_hash(world):
    return next(item["sk"] for item in world.items() if item["pk"] == "keys")


def an_expired_token(world):
    token = token_of(world, "ana")
    world.advance("1h")
    return token


def an_erased_users_token(world):
    token = token_of(world, "ana")
    ok(world.delete("/v1/users/ana"))
    world.user("ana")  # somebody else, who has been given the same id
    return token


def a_token_with_another_users_signature(world):
    return token_of(world, "ana").rpartition(".")[0] + "." + token_of(world, "bob").rpartition(".")[2]


def an_unsubscribe_link_as_a_token(world):
    world.user("ana", preferences={"categories": {"promotional": True}})
    world.send("promotional", "ana", {"word": "sale"})
    return "usr." + world.messages[0]["headers"]["List-Unsubscribe"].strip("<>").rpartition("/")[2]


@pytest.mark.parametrize(
    "caller",
    [
        *(no_key, an_unknown_key, a_revoked_key, a_keys_stored_hash, an_expired_token, an_erased_users_token),
        *(a_token_with_another_users_signature, an_unsubscribe_link_as_a_token),
    ],
)
def test_a_stranger_is_kept_out_and_changes_nothing(world, caller):
    secret = caller(world)
    before = world.items()

    assert outcomes(world, secret) == expected(otherwise=401)
    assert world.items() == before


def test_head_needs_what_get_needs(world):
    assert world.request("HEAD", "/v1/users/ana", key=None).status_code == 401
    assert world.request("HEAD", "/v1/users/ana", key=new_key(world, "send")["key"]).status_code == 403


def test_a_key_revoked_by_another_function_stops_within_five_seconds(world):
    key, elsewhere = new_key(world, "read"), world.service
    world.cold_start()
    ok(world.get("/v1/catalog", key=key["key"]))

    elsewhere.keys.revoke(key["id"])
    world.advance(5)

    assert world.get("/v1/catalog", key=key["key"]).status_code == 401


def test_a_token_cannot_reach_another_users_inbox_through_ids_or_a_cursor(world):
    first, _ = (world.send("everywhere", "bob", {"word": word}) for word in ("one", "two"))
    cursor, token = ok(world.get("/v1/users/bob/inbox?limit=1"))["next"], token_of(world, "ana")

    ok(world.post("/v1/users/ana/inbox/read", {"ids": [first]}, key=token))

    assert ok(world.get("/v1/users/bob/inbox"))["unread"] == 2
    assert ok(world.get(f"/v1/users/ana/inbox?cursor={cursor}", key=token))["items"] == []


def test_a_key_over_its_quota_waits_for_the_next_window_and_holds_no_other_back(world):
    limited, other = (new_key(world, "send", "read", quota="3/m")["key"] for _ in range(2))
    body = {"type": "transactional", "to": "ana", "data": {"word": "hello"}}
    world.advance(15)

    ok(world.get("/v1/catalog", key=limited))  # both functions draw on the one quota
    answers = [world.post("/v1/notifications", body, key=limited) for _ in range(3)]
    ok(world.post("/v1/notifications", body, key=other))
    world.advance(int(answers[-1].headers["retry-after"]))
    ok(world.post("/v1/notifications", body, key=limited))
    world.settle()

    assert [answer.status_code for answer in answers] == [202, 202, 429]
    assert (answers[-1].json()["code"], answers[-1].headers["retry-after"]) == ("quota_exceeded", "45")
    assert len(world.messages) == 4
