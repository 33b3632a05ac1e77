"""Defines `tidings selftest`."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

from typer import Exit, Option

from tidings.client import ApiError, Client, TidingsError
from tidings.client.operating_results import Selftest
from tidings_cli.commands.options import AsJson
from tidings_cli.output import note, say, show


def selftest(
    timeout: Annotated[int, Option(min=90, max=900, metavar="SECONDS", help="How long each step may take.")] = 180,
    as_json: AsJson = False,
) -> None:
    """Prove that a deployment works, without reaching any person.

    It runs a send, a repeat, a hold, a digest, a broadcast, an attachment, a bounce, a dead letter and its replay, the
    live inbox and an erasure. Email goes to SES's mailbox simulator. It needs an admin key, and fails if a step does.
    """
    from tidings_cli.selftest.run import Run, take
    from tidings_cli.selftest.steps import STEPS

    client, run_id, tell = Client(), os.urandom(8).hex(), note if as_json else say
    with _started(client, run_id) as started:
        note(f"Testing {started.stack} at {client.url}. This takes a minute or two.")
        run, width = Run(client, run_id, started), max(map(len, STEPS))
        with closing(take(run, STEPS, timeout)) as outcomes:
            for step, status, detail, advice in outcomes:
                tell(f"{status:7}  {step:{width}}  {detail}", *([f"{'':{width + 11}}-> {advice}"] if advice else []))
                sys.stdout.flush()  # A CI log shows each step as it ends.
    ended = [run.outcomes[step] for step in STEPS]
    statuses = [outcome.status for outcome in ended]
    total = ", ".join(f"{statuses.count(status)} {status}" for status in ("passed", "failed", "skipped"))
    document = {"stack": started.stack, "passed": "failed" not in statuses, "steps": [each._asdict() for each in ended]}
    show(as_json, document, "", f"{started.stack}: {total}.")
    if "failed" in statuses:
        raise Exit(1)


@contextmanager
def _started(client: Client, run_id: str) -> Iterator[Selftest]:
    """Starts a run, and ends it however the block ends. CI stops a job with SIGTERM, so that acts as Ctrl-C does."""
    before, may_exist = signal.signal(signal.SIGTERM, signal.default_int_handler), True
    try:
        try:
            started = client.start_selftest(run_id)
        except TidingsError as error:
            may_exist = isinstance(error, ApiError) and error.status >= 500
            raise
        yield started
    finally:
        signal.signal(signal.SIGTERM, before)
        try:
            if may_exist:
                client.end_selftest(run_id)
        except TidingsError as error:
            note(f"Could not clean up: {error}", "The service removes what is left by itself, within an hour.")
