"""Defines `tidings doctor`."""

from typer import Exit

from tidings.client import Client
from tidings.client.operating_results import Diagnosis
from tidings_cli.commands.options import AsJson
from tidings_cli.output import counted, show, table


def doctor(as_json: AsJson = False) -> None:
    """Check a deployment, and say what to do about each fault.

    It looks at the catalog, channels, secrets, SES, Lambda's quota and the alarms. It fails if it finds a problem,
    but not for a warning.
    """
    client = Client()
    diagnosis = client.doctor()
    show(as_json, diagnosis, *describe(diagnosis, client.url))
    if not diagnosis.healthy:
        raise Exit(1)


def describe(diagnosis: Diagnosis, url: str) -> list[str]:
    rows = []
    for finding in diagnosis.findings:
        rows.append((finding.status, finding.check, finding.detail))
        if finding.advice:
            rows.append(("", "", f"-> {finding.advice}"))
    statuses = [finding.status for finding in diagnosis.findings]
    total = " and ".join(counted(statuses.count(status), status) for status in ("problem", "warning"))
    return [*table(rows), "", f"{diagnosis.stack} at {url} has {total}."]
