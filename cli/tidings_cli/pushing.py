"""Pushes a catalog or rolls one back, having shown what changes and asked about what is risky."""

import sys
from collections.abc import Iterator

from tidings.client import ApiError, Client
from tidings.client.operating_results import CatalogDiff, Published
from tidings_cli.catalogs import Checked, print_warnings
from tidings_cli.output import Failure, confirm, counted, note, say, table


def push_catalog(
    client: Client, checked: Checked, *, yes: bool = False, dry_run: bool = False, quiet: bool = False
) -> Published | CatalogDiff:
    """Publishes what `check_catalog(folder, environment, "push")` gave. With `quiet`, it leaves stdout alone."""
    body = checked.catalog.model_dump(mode="json")
    try:
        diff = client.diff_catalog(body)
    except ApiError as error:
        if error.code != "not_found":
            raise
        message = f"{client.url} cannot say what a push would change. Deploy this release of Tidings there first."
        raise Failure(message, "older_release") from None
    print_warnings(checked.warnings)
    if not _review(diff, yes, dry_run, quiet):
        return diff
    return _report(client, client.push_catalog(body, replaces=diff.replaces, confirm=bool(diff.changes.risks)), quiet)


def roll_back(client: Client, version: str, *, yes: bool, dry_run: bool, quiet: bool) -> Published | CatalogDiff:
    diff = client.diff_catalog_version(version)
    if not _review(diff, yes, dry_run, quiet):
        return diff
    published = client.roll_back_catalog(version, replaces=diff.replaces, confirm=bool(diff.changes.risks))
    return _report(client, published, quiet)


def _review(diff: CatalogDiff, yes: bool, dry_run: bool, quiet: bool) -> bool:
    """Shows the changes, and returns whether to make them. Raises `Failure` if a risk gets no yes."""
    risks, rows = diff.changes.risks, list(_rows(diff))
    if not quiet:
        say(f"Changes to {diff.stack}:" if rows else f"No type, setting or file changes on {diff.stack}.")
        say(*table(rows, indent="  "))
        sys.stdout.flush()  # A log that joins both streams then keeps their order.
    note(*risks)
    if dry_run:
        note("This was a dry run, so nothing was done.")
        return False
    if risks and not yes:
        if not _has_terminal():
            message = "That needs a yes, and there is no terminal to ask on. Nothing was done. To go ahead, pass --yes."
            raise Failure(message, "not_confirmed", changes=diff.changes)
        confirm(f"Go ahead on {diff.stack}?")
    return True


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _rows(diff: CatalogDiff) -> Iterator[tuple[str, str, str]]:
    for noun, part in (("type", diff.changes.types), ("setting", diff.changes.settings), ("file", diff.changes.files)):
        for verb in ("added", "changed", "removed"):
            yield from ((verb, noun, name) for name in part[verb])


def _report(client: Client, published: Published, quiet: bool) -> Published:
    if not quiet:
        say(f"Published {counted(published.types, 'type')} to {client.url} as {published.version}.")
    if published.channels_not_deployed:
        note(f"The stack lacks {', '.join(published.channels_not_deployed)}. `tidings doctor` says what to do.")
    return published
