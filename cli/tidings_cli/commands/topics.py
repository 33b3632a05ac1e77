"""Defines `tidings topics`."""

from typing import Annotated

from typer import Argument, Option

from tidings.client import ApiError, Client
from tidings_cli.commands.group import Group
from tidings_cli.commands.options import AsJson, read_text
from tidings_cli.output import Failure, counted, note, say, show

app = Group("Manage the topics that broadcasts go to.")

Topic = Annotated[str, Argument(help="The topic's name.")]
UserIds = Annotated[list[str] | None, Argument(metavar="[ID]...", help="Users' ids.")]
File = Annotated[str | None, Option("--file", metavar="FILE", help="More ids, one a line. - is stdin.")]


@app.add
def list_(as_json: AsJson = False) -> None:
    """List the topics."""
    names = list(Client().list_topics())
    show(as_json, {"items": [{"topic": name} for name in names]}, *names or ["There are no topics."])


@app.add
def size(topic: Topic, as_json: AsJson = False) -> None:
    """Count a topic's subscribers."""
    count = Client().count_subscribers(topic)
    show(as_json, {"topic": topic, "subscribers": count}, str(count))


@app.add
def add(topic: Topic, user_ids: UserIds = None, file: File = None, as_json: AsJson = False) -> None:
    """Subscribe users. The first one makes the topic."""
    done = Client().subscribe(topic, _ids(user_ids, file))
    show(as_json, done, f"Subscribed {counted(done.subscribed, 'user')} to {topic}.")
    if unknown := done.unknown_user_ids:
        some = ", ".join(unknown[:10]) + (f" and {len(unknown) - 10:,} more" if unknown[10:] else "")
        note(f"These hear nothing until they are stored as users: {some}")


@app.add
def remove(topic: Topic, user_ids: UserIds = None, file: File = None, as_json: AsJson = False) -> None:
    """Unsubscribe users."""
    ids = _ids(user_ids, file)
    Client().unsubscribe(topic, ids)
    show(as_json, {"unsubscribed": len(ids)}, f"Unsubscribed {counted(len(ids), 'user')} from {topic}.")


@app.add
def subscribers(topic: Topic, as_json: AsJson = False) -> None:
    """List a topic's subscribers, one id a line."""
    ids = Client().list_subscribers(topic)
    if as_json:
        show(as_json, {"items": [{"user_id": user_id} for user_id in ids]})
    else:
        for user_id in ids:
            say(user_id)


def _ids(given: list[str] | None, file: str | None) -> list[str]:
    if not (given or file):
        raise Failure("Name some users, or a file of them with --file.", "invalid_request")
    lines = [line.strip() for line in read_text(file).splitlines()] if file else []
    if lines:
        _check_lines(lines)
    return list(dict.fromkeys([*(given or []), *filter(None, lines)]))


def _check_lines(lines: list[str]) -> None:
    """Raises Failure for a line that is no id. A topic takes unknown ids, so the service would accept a row of CSV."""
    from tidings.pipeline.inputs import parse_user_id
    from tidings_cli.importing.columns import meaning
    from tidings_cli.importing.users import RETYPED

    first, are_odd_ids_real = next(filter(None, lines), ""), False
    for number, line in enumerate(lines, 1):
        if not line:
            continue
        try:
            parse_user_id(line)
        except ValueError as error:
            raise Failure(f"Line {number} {error}. Nothing was changed.", "invalid_request") from None
        if line == first and meaning(line) and not _is_user(line):
            fault = f"Line {number} is {line}, which is no user's id and seems to be a heading."
            raise Failure(f"{fault} Delete that line. Nothing was changed.", "invalid_request")
        if are_odd_ids_real or not (set(line) & set(',;"') or RETYPED.fullmatch(line)):
            continue
        if not _is_user(line):
            fault = f"Line {number} is {line}, which is no user's id and seems to come from a spreadsheet."
            raise Failure(f"{fault} Give one bare id a line. Nothing was changed.", "invalid_request")
        are_odd_ids_real = True


def _is_user(user_id: str) -> bool:
    try:
        Client().get_user(user_id)
    except ApiError as error:
        if error.status != 404:
            raise
        return False
    return True
