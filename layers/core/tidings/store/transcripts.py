"""Stores messages as they left. A delivery's `transcript` names a sample, and holds the message or names its record."""

import math
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from threading import Lock
from typing import NamedTuple

from tidings import clock
from tidings.rules import ids
from tidings.rules.chain import Chain
from tidings.rules.delivery import Delivery
from tidings.rules.transcript import Sample, Transcript, pack, unpack
from tidings.store import layout, queries
from tidings.store.rows import Row, size_of, text_of, typed
from tidings.store.table import Table

_INLINE, _APART = " ", "/"
_NAME = 8
_PART = 300_000
_WRITE_UNIT = 1024
_GROWTH = 170
"""The bytes that a transcript's name, a provider's answer and a receipt add to a chain that is about to be claimed."""
_MOST_SAMPLES = 500


class Packed(NamedTuple):
    in_chain: str
    """The delivery's `transcript`."""
    apart: list[Transcript]
    """The records that it names, which must be stored before the chain is."""


class Transcripts:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._stored: dict[Hashable, tuple[str, str]] = {}
        self._storing = Lock()
        self._sample = lru_cache(100)(self._load_sample)

    def sample_for(self, wording: Hashable, make: Callable[[], str]) -> tuple[str, str]:
        """Returns the name and the text of a sample. It is made and stored the first time that a process needs it."""
        with self._storing:
            if wording not in self._stored:
                text = make()
                name = ids.hash_of(text, length=_NAME)
                self._table.put_all([Sample(key=layout.sample(name), text=text)])
                if len(self._stored) >= _MOST_SAMPLES:
                    self._stored.clear()
                self._stored[wording] = name, text
            return self._stored[wording]

    def pack(self, chain: Chain, row: Row, text: str, sample: tuple[str, str]) -> Packed:
        """Returns this text as the current delivery's transcript. `row` is the chain as it was read.

        It stays in the chain if that costs no further write unit. A record's key is the hash of what it holds, so a
        sender that has lost its chain to another cannot replace the other's words.
        """
        sample_name, packed = sample[0], pack(text, sample[1])
        size = size_of(row.item | {"doc": typed(text_of(chain))}) - len(chain.current.transcript or "") + _GROWTH
        if math.ceil((size + len(packed)) / _WRITE_UNIT) == math.ceil(size / _WRITE_UNIT):
            return Packed(sample_name + _INLINE + packed, [])
        name, until = ids.hash_of(chain.id, packed, length=_NAME), layout.keep_until(clock.now(), self._table.config)
        key = partial(layout.transcript, chain.recipient, name)
        parts = [
            Transcript(key=key(f"{n:02}"), epoch=chain.epoch, until=until, packed=packed[start : start + _PART])
            for n, start in enumerate(range(0, len(packed), _PART))
        ]
        return Packed(sample_name + _APART + name, parts)

    def read(self, chain: Chain, delivery: Delivery) -> str | None:
        """Returns a delivery's message as it left, or None if none was kept or its record has gone."""
        if not (held := delivery.transcript):
            return None
        sample_name, where, packed = held[:_NAME], held[_NAME], held[_NAME + 1 :]
        if where == _APART:
            rows = queries.starting_with(self._table, layout.transcript(chain.recipient, packed)).rows()
            packed = "".join(row.read(Transcript).packed for row in rows)
        return unpack(packed, self._sample(sample_name)) if packed else None

    def _load_sample(self, name: str) -> str:
        key = layout.sample(name)
        return self._table.fetch([key])[key].read(Sample).text
