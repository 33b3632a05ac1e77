"""Defines `tidings users`."""

import sys
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from tidings.client import Client, User
from tidings.client.results import Preferences
from tidings_cli.commands import options as o
from tidings_cli.commands.group import Group
from tidings_cli.output import Failure, confirm, show, show_list, table

app = Group("Store, find, import and erase users.")

_COLUMNS = ("id", "name", "email", "phone")

UserId = Annotated[str, Argument(metavar="ID", help="The user's id in your app.")]


@app.add
def get(user_id: UserId, as_json: o.AsJson = False) -> None:
    """Show a user, with preferences and devices."""
    client = Client()
    user, preferences = client.get_user(user_id), client.get_preferences(user_id)
    show(as_json, user.json | {"preferences": preferences.json}, *_lines(user, preferences=_chosen(preferences)))


@app.add
def export(user_id: UserId, as_json: o.AsJson = False) -> None:
    """Print all that is held about a user, as JSON."""
    from tidings_cli.exporting import export_text

    sys.stdout.writelines(export_text(Client(), user_id))


@app.add
def preferences(
    user_id: UserId,
    changes: Annotated[
        str | None, Option("--set", metavar="JSON", help="Change these settings first. Or @FILE, or - for stdin.")
    ] = None,
    tenant: Annotated[str | None, Option(metavar="ID", help="Those for this tenant alone.")] = None,
    options: Annotated[bool, Option("--options", help="Show what holds for each switch, defaults included.")] = False,
    as_json: o.AsJson = False,
) -> None:
    """Show or change a user's preferences.

    \b
    tidings users preferences u2 --set '{"muted": ["project.7"], "channels": {"sms": false}}'
    tidings users preferences u2 --tenant acme --options
    """
    client, wanted = Client(), o.json_object(changes, "--set") or {}
    if "tenant" in wanted:
        raise Failure("Name the tenant with --tenant, not in --set.", "invalid_request")
    if wanted:
        client.update_preferences(user_id, tenant=tenant, **wanted)
    if options:
        found = client.get_preference_options(user_id, tenant=tenant)
        rows = (each for category in found.categories for each in (category, *category["types"]))
        show(as_json, found, *table((row["name"], _switches(row)) for row in rows))
    else:
        stored = client.get_preferences(user_id, tenant=tenant)
        chosen = _chosen(stored)
        show(as_json, stored, *(table(chosen.items()) if chosen else ["Nothing has been chosen."]))


@app.add
def put(
    user_id: UserId,
    name: Annotated[str | None, Option(help="The name that templates use.")] = None,
    email: o.Email = None,
    phone: o.Phone = None,
    locale: o.Locale = None,
    timezone: o.Timezone = None,
    do_not_contact: Annotated[
        bool | None, Option("--do-not-contact/--contact", help="Stop everything, login codes too, or allow it again.")
    ] = None,
    shared: Annotated[
        bool | None, Option("--shared/--personal", help="A room, such as a team's Slack channel, or a person.")
    ] = None,
    data: o.Data = None,
    fields: Annotated[str | None, Option(metavar="JSON", help="Any other fields, such as a `slack` address.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Create a user, or change some fields.

    An empty value, as in --phone '', clears the field.
    """
    texts = {"name": name, "email": email, "phone": phone, "locale": locale, "timezone": timezone}
    given = texts | {"do_not_contact": do_not_contact, "shared": shared, "data": o.json_object(data)}
    user = Client().put_user(user_id, **(o.json_object(fields, "--fields") or {}) | o.changes(given))
    show(as_json, user, *_lines(user))


@app.add
def list_(
    limit: Annotated[int | None, Option(min=1, help="The most to show. Default: all.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """List the users, in no useful order."""
    show_list(as_json, list(islice(Client().list_users(), limit)), _COLUMNS, "There are no users.")


@app.add
def find(
    address: Annotated[str, Argument(help="An email address or a phone number.")], as_json: o.AsJson = False
) -> None:
    """Find the users who have an address."""
    found = list(Client().find_users(**{"email" if "@" in address else "phone": address}))
    show_list(as_json, found, _COLUMNS, "No user has this address.")
    if not found:
        raise Exit(1)


@app.add
def erase(user_id: UserId, yes: o.Yes = False, as_json: o.AsJson = False) -> None:
    """Erase all that is a user's, and stop what waits to be sent."""
    client = Client()
    if not yes:
        confirm(f"Erase {user_id} from {client.url} for good?")
    client.erase_user(user_id)
    show(as_json, {"erased": user_id}, f"Nothing is left of {user_id}. Suppressed addresses stay suppressed.")


@app.add
def import_(
    file: Annotated[str, Argument(help="CSV, JSON Lines or .xlsx. - is stdin.")],
    columns: Annotated[
        list[str] | None,
        Option("--column", metavar="FIELD=HEADING", help="Read a column as this field, as in id=Email. Repeatable."),
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="HEADING", help="Keep a column as data, and nothing more. Repeatable.")
    ] = None,
    topics: Annotated[
        list[str] | None, Option("--topic", metavar="NAME", help="Subscribe everyone to this topic. Repeatable.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the normalised users as JSON Lines. Needs no service.")
    ] = False,
    region: Annotated[
        str | None,
        Option(metavar="CODE", help="The country of phone numbers with no +, such as GB. Default: the catalog's."),
    ] = None,
    catalog: Annotated[
        Path | None, Option(metavar="DIR", help="Take the region from this catalog. A dry run looks in ./catalog.")
    ] = None,
    encoding: Annotated[str, Option(metavar="NAME", help="Such as cp1252 or utf-16.")] = "utf-8",
    as_json: o.AsJson = False,
) -> None:
    """Import users from a file. Safe to run again.

    \b
    id                         required
    name, email, phone, locale, timezone
    promotional[.CHANNEL]      yes or no: consent to promotions
    unsubscribed[.CHANNEL]     yes opts out of promotions
    allowed.CHANNEL            no turns the channel off
    blocked.CHANNEL            yes turns the channel off
    do_not_contact             yes stops everything
    shared                     yes for a room, such as a team's Slack channel
    topics                     names, with commas or semicolons between
    any other column           goes into the user's data

    An empty cell changes nothing, and no import reverses an opt-out. A column that may be about consent, and is not
    understood, stops the import before any row. Bad rows are reported by line, and only their opt-outs go in.
    """
    from tidings_cli.importing.columns import Headings
    from tidings_cli.importing.run import import_users

    if dry_run and not (catalog or region) and (o.CATALOG / "types").is_dir():
        catalog = o.CATALOG
    headings = Headings(columns or [], keep or [])
    if not import_users(file, encoding, headings, topics or [], region, catalog, dry_run, as_json):
        raise Exit(1)


def _chosen(preferences: Preferences) -> dict[str, Any]:
    settings = preferences.json.items()
    return {name: value for name, value in settings if name != "changes" and value not in (None, {}, [])}


def _switches(row: dict[str, Any]) -> str:
    """Describes a category or a type of the options in one line."""
    parts = [
        f"{channel} {'on' if switch['on'] else 'off'}{' (locked)' * switch['locked']}"
        for channel, switch in row["channels"].items()
    ]
    digest = row.get("digest")
    return ", ".join([*parts, f"digest {digest['value'] or 'as usual'}"] if digest else parts)


def _lines(user: User, **more: Any) -> list[str]:
    devices = [f"{device.platform} {device.token[:24]}" for device in user.devices]
    return table((name, value) for name, value in (user.json | {"devices": devices} | more).items() if value)
