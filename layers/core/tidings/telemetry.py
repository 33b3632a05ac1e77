"""Writes logs and metrics. Neither ever holds a secret, an address or message data."""

import logging
import traceback
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from threading import Lock

from aws_lambda_powertools import Logger
from aws_lambda_powertools.logging.formatter import LambdaPowertoolsFormatter
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit
from botocore.exceptions import ClientError
from pydantic_core import to_json

_NOT_EXTRA = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class _Line(LambdaPowertoolsFormatter):
    """Writes only the level, the message and its keys. Logs are billed by the byte, and CloudWatch stamps each line."""

    def format(self, record: logging.LogRecord) -> str:
        keys = {name: value for name, value in vars(record).items() if name not in _NOT_EXTRA and value is not None}
        return to_json({"level": record.levelname, "message": record.msg, **keys}, fallback=str).decode()


logger = Logger(service="tidings", logger_formatter=_Line())


def log_error(message: str, error: BaseException, **keys: str) -> None:
    """Names the error and where it arose. Its text is left out, because it may quote a message."""
    name = error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else type(error).__name__
    frames = traceback.extract_tb(error.__traceback__)
    trace = [f"{PurePath(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames]
    logger.error(message, extra={"error": name, "trace": trace, **keys})


@contextmanager
def best_effort(failure: str, errors: tuple[type[Exception], ...], **keys: str) -> Iterator[None]:
    """Logs these errors and swallows them, around a step that the work can do without."""
    try:
        yield
    except errors as error:
        log_error(failure, error, **keys)


class Metrics:
    """Sums an invocation's figures, so that a whole batch costs a log line for each set of dimensions."""

    def __init__(self, stack: str) -> None:
        self._line = EphemeralMetrics(namespace="Tidings", service=stack)
        self._lock = Lock()
        self._values: defaultdict[tuple[tuple[str, str], ...], dict[str, list[float]]] = defaultdict(dict)

    def count(self, name: str, amount: float = 1, **dimensions: str) -> None:
        with self._lock:
            self._values[tuple(dimensions.items())].setdefault(name, [0])[0] += amount

    def time(self, name: str, seconds: float, **dimensions: str) -> None:
        with self._lock:
            self._values[tuple(dimensions.items())].setdefault(name, []).append(round(seconds, 3))

    def flush(self) -> None:
        with self._lock:
            for dimensions, by_name in self._values.items():
                self._write(dimensions, by_name)
            self._values.clear()

    def _write(self, dimensions: tuple[tuple[str, str], ...], by_name: dict[str, list[float]]) -> None:
        line = self._line
        for dimension, label in dimensions:
            line.add_dimension(dimension, label)
        for name, values in by_name.items():
            for value in values:
                line.add_metric(name, MetricUnit.Seconds if name.startswith("Time") else MetricUnit.Count, value)
        if line.metric_set:  # Powertools writes a line by itself at each hundredth value.
            line.flush_metrics()
        line.clear_metrics()
