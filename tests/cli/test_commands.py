import json
from importlib.metadata import version
from pathlib import Path

import pytest
import typer
from botocore.stub import Stubber

from tidings import aws
from tidings.store.rows import FORMAT
from tidings_cli.main import app

SHIPPED = ("order.shipped", "--data", '{"order_id": "ORD-91"}')


def leaves(command, path=()):
    if not hasattr(command, "commands"):
        return [(path, command)]
    return [leaf for name, child in command.commands.items() for leaf in leaves(child, (*path, name))]


def test_every_command_explains_itself_and_has_json():
    for path, command in leaves(typer.main.get_command(app)):
        assert command.help, path
        assert all(parameter.help for parameter in command.params), path
        assert path in (("dev",), ("fixture-host",)) or any(
            "--json" in parameter.opts for parameter in command.params
        ), path


def test_with_no_service_a_command_says_how_to_get_one(cli):
    result = cli("status", "x", "--json", exits=1)
    assert json.loads(result.stdout)["code"] == "not_configured"
    assert "tidings dev" in result.stderr


def test_init_makes_a_catalog_that_can_be_deployed_and_never_overwrites(cli):
    cli("init")
    assert cli.json("check", "--deploy")["problems"] == []
    cli.file("default_locale: es", "catalog/settings.yaml")
    cli("init", exits=1)
    assert Path("catalog/settings.yaml").read_text() == "default_locale: es"


def test_check_names_the_file_and_key(cli):
    cli("init", "mine")
    cli.file("category: urgent", "mine/types/bad.yaml")
    assert "types/bad.yaml: category" in cli("check", "mine", exits=1).stderr
    assert cli.json("check", "mine", exits=1)["problems"][0]["key"] == "category"


def test_push_publishes_only_what_can_be_deployed(cli, served):
    cli("init")
    cli.file("default_locale: en", "catalog/settings.yaml")
    assert "default_timezone" in cli("push", exits=1).stderr
    cli.file("default_timezone: Asia/Tokyo", "catalog/settings.yaml")
    assert cli.json("push")["version"] == served.get("/v1/catalog").json()["version"]


def test_preview_renders_the_folder_with_no_service(cli):
    cli("init")
    assert "Hemos enviado el pedido ORD-91" in cli("preview", "order.shipped", "--locale", "es").stdout
    assert "did you mean `order.shipped`" in cli("preview", "order.shiped", exits=1).stderr
    assert cli.json("preview", "order.shipped", "--data", "{}", exits=1)["code"] == "missing_template_value"


def test_preview_renders_a_digest_a_tenant_and_a_users_data(cli):
    cli("init")
    assert "5 new comments" in cli("preview", "comment.added", "--digest", "5").stdout
    assert "has no digest" in cli("preview", "order.shipped", "--digest", "5", exits=1).stderr

    week = "category: activity\ntemplates: {en: {sms: {text: '{{ user.data.tasks }} in {{ tenant.id }}'}}}"
    Path("catalog/types/week.yaml").write_text(week)
    assert """add --to '{"email":""" in cli("preview", "week", exits=1).stderr
    user = '{"email": "ana@example.com", "data": {"tasks": 3}}'
    assert "3 in globex" in cli("preview", "week", "--to", user, "--tenant", "globex").stdout


def test_preview_shows_the_services_decisions_and_sends_nothing(cli, served):
    served.user("ana", preferences={"quiet_hours": {"start": "11:00", "end": "15:00"}})
    shown = cli("preview", "order.shipped", "--to", "ana").stdout
    assert "email to ana@example.com: would be held until 2027-01-04 15:00:00Z (quiet hours)" in shown
    assert "Order ORD-91 has shipped" in shown
    served.advance("1d")
    assert served.messages == []


def test_preferences_are_changed_and_shown_with_what_holds(cli, served):
    cli("users", "preferences", "ana", "--set", '{"digests": {"comment.added": "daily"}, "channels": {"email": false}}')
    assert cli.json("users", "preferences", "ana")["digests"] == {"comment.added": "daily"}
    assert "email off, inbox on, digest daily" in cli("users", "preferences", "ana", "--options").stdout
    assert cli.json("send", *SHIPPED, "--to", "ana", "--tag", "a", "--tag", "b")["tags"] == ["a", "b"]


def test_send_waits_and_status_tells_the_story(cli, served):
    sent = cli.json("send", *SHIPPED, "--to", "ana", "--channel", "email", "--wait")
    assert [delivery["status"] for delivery in sent["deliveries"]] == ["sent"]
    story = cli("status", sent["id"]).stdout
    assert "email to ana@example.com: sent" in story
    assert "2027-01-04 12:00:00Z  queued" in story


def test_send_wait_fails_if_nothing_goes_or_time_runs_out(cli, served):
    served.fault("email", ["rejected"])
    send = ("send", "login.code", "--example", "--email", "bo@example.com", "--wait")
    assert "reached nobody" in cli(*send, exits=1).stderr
    assert "goes on trying" in cli(*send, "--timeout", 0, exits=1).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--data", "{"), "not valid JSON"),
        (("--data", "[]"), "JSON object"),
        (("--data", '{"n": NaN}'), "as JSON"),
        (("--data", "@absent.json"), "Cannot read absent.json"),
        (("--example", "--key", "clé"), "printable ASCII"),
        ((), "data.order_id"),
    ],
)
def test_send_names_what_is_wrong(cli, served, arguments, words):
    assert words in cli.json("send", "order.shipped", "--to", "ana", *arguments, exits=1)["detail"]


def test_users_text_is_never_markup_or_an_escape(cli, served):
    served.user("eve", email="eve@example.com", data={"note": "[red]x[/] \x1b[2J \x9b2J \u202e"})
    served.user("eve", name="[/bold]\x1b]0;title\x07")
    for arguments in (("users", "get", "eve"), ("users", "find", "eve@example.com"), ("users", "get", "eve", "--json")):
        shown = cli(*arguments).stdout
        assert "[/bold]" in shown
        assert not set(shown) & set("\x1b\x07\x9b\u202e")
    assert cli.json("users", "get", "eve")["name"] == "[/bold]\x1b]0;title\x07"


def test_users_are_put_found_and_erased(cli, served):
    cli("users", "put", "007", "--phone", "+1 415 555 0123", "--name", "Bo", "--do-not-contact")
    user = cli.json("users", "put", "007", "--name", "")
    assert (user["name"], user["phone"], user["do_not_contact"]) == (None, "+14155550123", True)
    cli("users", "erase", "007", exits=1)
    assert cli.json("users", "find", "+14155550123")["items"][0]["id"] == "007"
    cli("users", "erase", "007", input="y\n")
    cli("users", "find", "+14155550123", exits=1)


def test_topics(cli, served):
    assert "ghost" in cli("topics", "add", "news", "ana", "--file", "-", input="ghost\r\n\r\nana\n").stderr
    assert cli("topics", "size", "news").stdout == "2\n"
    cli("topics", "remove", "news", "ghost")
    assert (cli("topics", "list").stdout, cli("topics", "subscribers", "news").stdout) == ("news\n", "ana\n")


@pytest.mark.parametrize("command", ["add", "remove"])
@pytest.mark.parametrize("line", ['"cy"', "cy,cy@example.com", "cy;", "cy\tCy", "4.47E+11", "1042.0", "a/b"])
def test_a_file_of_ids_is_refused_whole_for_a_line_that_is_no_id(cli, served, command, line):
    cli("topics", "add", "news", "ana")
    refusal = cli("topics", command, "news", "--file", "-", input=f"ana\n\nben\n{line}\n", exits=1)
    assert "Line 4" in refusal.stderr
    assert cli("topics", "subscribers", "news").stdout == "ana\n"


@pytest.mark.parametrize("heading", ["id", "user_id", "\nCustomer ID", "Email"])
def test_a_file_of_ids_is_refused_for_a_heading_unless_a_user_has_that_id(cli, served, heading):
    add = ("topics", "add", "news", "--file", "-")
    assert "heading" in cli(*add, input=f"{heading}\nana\n", exits=1).stderr
    assert cli.json("topics", "list")["items"] == []

    cli("users", "put", heading.strip(), "--name", "Cy")
    assert cli.json(*add, input=f"{heading}\nana\n")["subscribed"] == 2


def test_a_file_of_ids_may_name_a_user_whose_id_has_a_comma(cli, served):
    cli("users", "put", "cn=cy,dc=acme", "--name", "Cy")
    cli("topics", "add", "news", "--file", "-", input="cn=cy,dc=acme\n")
    assert cli("topics", "subscribers", "news").stdout == "cn=cy,dc=acme\n"


def test_a_broadcast_shows_its_audience_and_asks_first(cli, served):
    broadcast = ("broadcast", *SHIPPED, "--topic", "news", "--channel", "email")
    assert cli.json(*broadcast, exits=1)["code"] == "empty_topic"
    cli("topics", "add", "news", "ana")
    assert "news has 1 subscriber" in cli(*broadcast, input="n\n", exits=1).stderr
    assert cli.json("broadcast", "list")["items"] == []

    done = cli.json(*broadcast, input="y\n")
    assert (done["status"], done["counts"]["sent"], len(served.messages)) == ("completed", 1, 1)

    later = cli.json(*broadcast, "--yes", "--send-at", "2027-02-01T09:00:00Z")
    assert "2027-02-01 09:00:00Z" in cli("broadcast", "status", later["id"]).stdout
    assert cli.json("broadcast", "cancel", later["id"])["status"] == "canceled"


def test_dead_letters_are_listed_replayed_and_discarded(cli, served):
    served.fault("email", ["rejected"] * 3)
    old = served.send("order.shipped", "ana", {"order_id": 1}, channels=["email"])
    served.advance("3h")
    for number in (2, 3):
        served.send("order.shipped", "ana", {"order_id": number}, channels=["email"])
    assert old in cli("dlq", "list").stdout
    assert len(cli.json("dlq", "list", "--since", "2h")["items"]) == 2

    for too_wide in (("replay",), ("discard",), ("discard", "--yes", "--type", "")):
        cli("dlq", *too_wide, exits=1)
    assert cli.json("dlq", "replay", "--channel", "sms")["replayed"] == 0
    assert cli.json("dlq", "replay", old)["replayed"] == 1
    assert cli.json("dlq", "discard", "--all", "--at-most", "0") == {"discarded": 0}
    assert cli.json("dlq", "discard", "--until", "2020-01-01T00:00:00Z") == {"discarded": 0}
    assert cli.json("keys", "current")["scopes"] == ["admin"]
    assert cli.json("dlq", "discard", input="y\n") == {"discarded": 2}


def test_a_key_can_only_send_unless_told_otherwise(cli, served):
    made = cli.json("keys", "create", "app")
    assert served.get("/v1/catalog", key=made["key"]).status_code == 403
    cli("keys", "revoke", made["id"])
    assert served.get("/v1/catalog", key=made["key"]).status_code == 401
    assert made["key"] not in cli("keys", "list").stdout


def test_the_first_key_needs_only_aws_credentials(cli, served):
    outputs = {"ApiUrl": "https://api.test", "TableName": served.service.config.table, "StoredFormat": str(FORMAT)}
    outputs |= {"ReceiptsTopic": "", "DeadLetterQueue": ""}
    stack = {"StackName": "shop", "CreationTime": served.now, "StackStatus": "CREATE_COMPLETE"}
    with Stubber(aws.client("cloudformation")) as cloudformation:
        listed = [{"OutputKey": key, "OutputValue": value} for key, value in outputs.items()]
        cloudformation.add_response("describe_stacks", {"Stacks": [stack | {"Outputs": listed}]}, {"StackName": "shop"})
        cloudformation.add_response("describe_stacks", {"Stacks": [stack]})
        cloudformation.add_client_error("describe_stacks", "ValidationError", "Stack with id shop does not exist")
        create = ("keys", "create", "admin", "--stack", "shop")

        url, key = cli(*create).stdout.splitlines()
        assert url == "export TIDINGS_URL=https://api.test"
        assert served.get("/v1/keys", key=key.removeprefix("export TIDINGS_API_KEY=")).status_code == 200
        assert "not a finished Tidings stack" in cli(*create, exits=1).stderr
        assert "does not exist" in cli(*create, exits=1).stderr


def test_secrets_come_from_stdin_or_a_file_and_are_never_shown(cli, served):
    said = cli("secrets", "set", "token", input="hunter2\n").output
    cli("secrets", "set", "apns", "--file", cli.file("one\ntwo\n", "key.p8"))
    assert (served.service.vault.get("token"), served.service.vault.get("apns")) == ("hunter2", "one\ntwo")
    assert "hunter2" not in said + cli("secrets", "list").output
    cli("secrets", "set", "token", input="\n", exits=1)
    cli("secrets", "delete", "token")
    cli("secrets", "delete", "token", exits=1)


def test_the_version_is_the_packages(cli):
    assert cli("--version").stdout == f"tidings {version('tidings')}\n"


def test_status_lists_files_and_copies(cli, served):
    options = ("--attach", cli.file("12345", "März.pdf"), "--cc", "books@example.com", "--bcc", "audit@example.com")
    sent = cli.json("send", "order.receipt", "--email", "ana@example.com", "--example", *options)
    shown = cli("status", sent["id"]).stdout
    assert all(each in shown for each in ("März.pdf (5 B)", "books@example.com", "audit@example.com"))
