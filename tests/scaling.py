"""Makes a few messages count as many, so that small tests reach the code that scales out."""

from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest.mock import patch

from tidings_cli.local.stand_ins import StandIn


@contextmanager
def scaling_out(shards):
    """Two rows crowd a line and are worth sharing, and so are two subscribers. With one shard, nothing scales out."""
    settings = {"rules.shards.SHARDS": shards}
    if shards > 1:
        settings |= {
            "rules.shards.CROWD": 2,
            "pipeline.scheduler.SHARE_FROM": 2,
            "pipeline.broadcasting.fan_out.SMALLEST_RANGE": 1,
            "pipeline.broadcasting.fan_out.RANGE_STINT": 0,
        }
    with ExitStack() as stack:
        for name, value in settings.items():
            stack.enter_context(patch(f"tidings.{name}", value))
        yield


@contextmanager
def always_busy():
    """One chain makes a minute worth a visit, once the scheduler has run. SES expects receipts, as it does on AWS."""
    send = StandIn.send

    def expecting_a_receipt(provider, message):
        return replace(send(provider, message), expects_receipt=provider.config.kind == "ses")

    with patch("tidings.rules.visits.BUSY", 1), patch.object(StandIn, "send", expecting_a_receipt):
        yield
