"""Estimates the AWS bill from a sample's calls, items, log lines and running time, at us-east-1's first-tier prices."""

import math
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

from bench import shop
from bench.figures import Figure
from bench.rig.conditions import Item
from bench.rig.stack import Stack, running
from bench.rig.table import stored_bytes
from bench.rig.template import WIRING, memory_of, resources
from tidings import clock
from tidings.rules.task import Task
from tidings.store import visits

MILLION, GB = 1e6, 2**30
PRICES = {
    "gateway": 1.00 / MILLION,
    "lambda_requests": 0.20 / MILLION,
    "lambda_time": 0.0000133334,  # This is for a GB-second on arm64.
    "sqs": 0.40 / MILLION,
    "table_writes": 0.625 / MILLION,
    "table_reads": 0.125 / MILLION,
    "table_storage": (0.25 + 0.20) / GB,  # This is for a month, with point-in-time recovery.
    "index_storage": 0.25 / GB,  # Point-in-time recovery does not cover indexes.
    "logs": (0.50 + 0.03) / GB,  # Logs are taken in, and kept for a month.
    "alarms": 0.10,  # This is for a month, for each metric that an alarm reads.
    "metrics": 0.30,
}
Usage = dict[str, float]
"""The amount used of each item of the bill, in the units of its price."""

LOG_LINE_OVERHEAD = 26
MINUTES_A_MONTH = 30 * 24 * 60
IDLE_POLLS_A_MINUTE = 5 * 3
"""A mapping with a concurrency cap keeps five pollers, and each waits 20 s."""
SINGLES, AUDIENCE = 300, 1000
FUNCTIONS = ("intake", "api", "sender-email", "scheduler", "worker", "receipts")


def measure() -> Iterator[Figure]:
    with running() as stack:
        shop.open_with(stack, users=AUDIENCE + 4 * SINGLES, subscribers=AUDIENCE)
        fresh_users = iter(range(AUDIENCE, AUDIENCE + 4 * SINGLES))

        def singles(**fields: str) -> None:
            for _ in range(SINGLES):
                body = shop.shipped(next(fresh_users), **fields)
                stack.request("POST", "/v1/notifications", body, key=body["data"]["order_id"])

        def single_emails() -> None:
            singles()
            stack.drain("email-standard")

        def confirmed_emails() -> None:
            single_emails()
            shop.confirm_delivery(stack, stack.model.ses.emails[-SINGLES:])

        def held_emails() -> None:
            singles(send_at=shop.in_an_hour())
            shop.release_held(stack)
            stack.drain("email-standard")

        def broadcast() -> None:
            shop.start_sale(stack, key=str(len(stack.model.ses.emails)))
            stack.drain("work")
            stack.show_delayed("email-bulk")
            stack.drain("email-bulk")

        # A function that sends a million is warm, so each flow runs once before it is billed.
        schedule = partial(stack.function("scheduler").invoke, {})
        for warm_up in (schedule, confirmed_emails, broadcast, schedule):
            warm_up()

        idle = _idle_month(stack)
        single = _per_million(stack, partial(_with_visit, stack, single_emails), emails=SINGLES)
        all_in = _per_million(stack, partial(_with_visit, stack, confirmed_emails), emails=SINGLES)
        by_broadcast = _per_million(stack, broadcast, emails=AUDIENCE)
        held = _per_million(stack, held_emails, emails=SINGLES)

    yield Figure("usd_per_million_all_in", _dollars(all_in), "counted", at_most=10)
    yield Figure("usd_per_million", _dollars(single), "counted")
    yield Figure("usd_per_million_broadcast", _dollars(by_broadcast), "counted")
    yield Figure("usd_idle_month", _dollars(idle), "counted", at_most=7)
    yield Figure("usd_per_million_held_once", _dollars(held), "counted")
    for name, usage in (("all_in", all_in), ("broadcast", by_broadcast), ("idle", idle)):
        yield from (
            Figure(f"usd_{name}_{item}", usage[item] * PRICES[item], "counted") for item in PRICES if usage[item]
        )


def _with_visit(stack: Stack, flow: Callable[[], object]) -> None:
    """Runs a flow, and then each look of a visit to its chains, as if they were all that a minute had."""
    table, began = stack.service.table, clock.now()
    flow()
    task: Task | None = visits.new_task(began, clock.now(), clock.now())
    while task:
        task.run_again(clock.now())
        table.commit(task)
        stack.function("scheduler").invoke({"channels": []})  # The rest of each run is in the idle month.
        stack.drain("work")
        task = table.get(task.key, Task)


def _per_million(stack: Stack, flow: Callable[[], object], emails: int) -> Usage:
    before = len(stack.model.ses.emails)
    usage = _usage(stack, flow)
    assert len(stack.model.ses.emails) - before == emails, "The sample did not all leave."
    return {item: amount * MILLION / emails for item, amount in usage.items()}


def _idle_month(stack: Stack) -> Usage:
    minute = _usage(stack, lambda: stack.function("scheduler").invoke({}))
    minute["sqs"] += len(WIRING.mappings) * IDLE_POLLS_A_MINUTE
    minute["table_reads"] += 1  # Runs are a minute apart, so each reads the catalog again.
    month = {item: amount * MINUTES_A_MONTH for item, amount in minute.items()}
    alarms = resources("AWS::CloudWatch::Alarm")
    month["alarms"] = sum(sum("MetricStat" in metric for metric in alarm.get("Metrics", ())) or 1 for alarm in alarms)
    month["metrics"] = 1  # The one metric is SchedulerRuns.
    return month


def _usage(stack: Stack, flow: Callable[[], object]) -> Usage:
    """Runs a flow, and returns what it adds to each line of the bill."""
    model, table = stack.model, stack.model.table
    marks = {name: (len(stack.function(name).runs), len(stack.function(name).log_lines())) for name in FUNCTIONS}
    model.calls.clear()
    stored, polls = dict(table.items), stack.polls
    flow()

    usage = dict.fromkeys(PRICES, 0.0)
    for name, (first_run, first_line) in marks.items():
        runs, memory = stack.function(name).runs[first_run:], memory_of(name)
        usage["gateway"] += len(runs) if name in WIRING.routes.values() else 0
        usage["lambda_requests"] += len(runs)
        usage["lambda_time"] += sum(math.ceil(run.seconds_at(memory) * 1000) for run in runs) / 1000 * memory / 1024
        usage["logs"] += sum(len(line) + LOG_LINE_OVERHEAD for line in stack.function(name).log_lines()[first_line:])
    usage["sqs"] = sum(call.service == "sqs" for call in model.calls) + stack.polls - polls
    usage["table_writes"] = sum(call.write_units for call in model.calls)
    usage["table_reads"] = sum(call.read_units for call in model.calls)
    for key, item in table.items.items():
        if (old := stored.get(key)) is not item:
            usage["table_storage"] += (stored_bytes(item) - stored_bytes(old)) * _months_kept(item)
            usage["index_storage"] += (table.indexed_bytes(item) - table.indexed_bytes(old)) * _months_kept(item)
    return usage


def _months_kept(item: Item) -> float:
    """Returns the months for which an item is billed. DynamoDB takes a few days to delete what has expired."""
    days = (float(item["ttl"]["N"]) - datetime.now(UTC).timestamp()) / 86400 if "ttl" in item else 30
    return (days + 2) / 30


def _dollars(usage: Usage) -> float:
    return sum(amount * PRICES[item] for item, amount in usage.items())
