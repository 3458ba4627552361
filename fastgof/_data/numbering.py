"""The same key gets the same number in every chunk, at 24 bytes a key however long it is."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastgof._data.keys import join_labels, pick
from fastgof._data.source import Labels

_SEEDS = ("fastgof key half", "and another half")


class Numbering:
    """Keys are known by a 128-bit digest. Two of a billion share one with a chance under 1e-20.

    One key may get two numbers, as 7 and 7.0 do, so whoever holds the values has the last word.
    """

    def __init__(self) -> None:
        self.count = 0
        # Rows of first halves, second halves and numbers, sorted by the first. Runs of like
        # length are merged, so there are few to search and each key is moved only log n times.
        self._runs: list[NDArray[np.uint64]] = []
        self._first: Sequence[Labels] = ()  # all new, so they need digests only if more come

    def number(self, keys: Sequence[Labels]) -> NDArray[np.int32]:
        """The number of each row of distinct keys. New keys get the next ones, in their order."""
        if not (self.count or self._first):
            self._first, self.count = keys, len(keys[0].codes)
            return np.arange(self.count, dtype=np.int32)
        if first := self._first:
            self._first, self.count = (), 0
            self._look_up(first)
        return self._look_up(keys)

    def _look_up(self, keys: Sequence[Labels]) -> NDArray[np.int32]:
        halves = np.array([_digest(keys, seed) for seed in _SEEDS])
        order = halves[0].argsort()
        halves = halves[:, order]
        numbers = np.full(order.size, -1, np.int32)
        for run in self._runs:
            nearest = run[:, run[0].searchsorted(halves[0]).clip(max=run.shape[1] - 1)]
            found = (nearest[:2] == halves).all(axis=0)
            numbers[order[found]] = nearest[2, found]
        if (new := numbers < 0).any():
            numbers[new] = np.arange(self.count, self.count + new.sum())
            self.count += int(new.sum())
            self._add(np.vstack([halves, numbers[order].astype(np.uint64)])[:, new[order]])
        return numbers

    def _add(self, run: NDArray[np.uint64]) -> None:
        while self._runs and self._runs[-1].size <= 2 * run.size:
            run = np.hstack([self._runs.pop(), run])
            run = run.take(run[0].argsort(kind="stable"), axis=1)
        self._runs.append(np.ascontiguousarray(run))


class KeyCounts:
    """Keys get numbers as they turn up. Their order, and which are the same, is settled last."""

    def __init__(self, names: Sequence[str], lines: int) -> None:
        self.names, self._numbering = names, Numbering()
        self._keys: list[list[Labels]] = [[] for _ in names]  # each column, in parts
        self.counts = np.zeros((lines, 1), np.int64)

    def add(self, keys: list[Labels], counts: Sequence[NDArray[np.int64]]) -> NDArray[np.int32]:
        """Add lines of counts for a chunk's distinct keys, and return the number of each."""
        known = self._numbering.count
        numbers = self._numbering.number(keys) if keys else np.zeros(1, np.int32)
        if (new := numbers >= known).any():
            for parts, column in zip(self._keys, keys, strict=True):
                parts.append(pick(column, new))
        if self._numbering.count > self.counts.shape[1]:
            self.counts = np.pad(self.counts, [(0, 0), (0, known // 4 + int(new.sum()))])
        self.counts[:, numbers] += counts
        return numbers

    def settle(self, notes: list[str]) -> tuple[list[Labels], list[Any], NDArray[np.int32]]:
        """The keys in order, their counts, and which each number stands for. This empties it."""
        counts = self.counts[:, : max(1, self._numbering.count)]
        self._numbering, self.counts = Numbering(), np.zeros((len(counts), 1), np.int64)
        final, columns = np.zeros(counts.shape[1], np.int64), []
        for name, parts in zip(self.names, self._keys, strict=True):
            columns.append(column := join_labels(name, parts, counts[0], notes))
            choices = len(column.values) + 1  # the last is for missing
            final = np.unique(final * choices + column.codes % choices, return_inverse=True)[1]
        firsts = np.unique(final, return_index=True)[1]
        keys = [column._replace(codes=column.codes[firsts]) for column in columns]
        totals = [np.bincount(final, line).astype(np.int64) for line in counts]
        return keys, totals, final.astype(np.int32)


def _digest(keys: Sequence[Labels], seed: str) -> NDArray[np.uint64]:
    digest = np.zeros(len(keys[0].codes), np.uint64)
    for column in keys:
        # The same bits are another value in another type, such as seconds and milliseconds.
        salt = np.uint64(zlib.crc32(f"{seed}{column.values.dtype}".encode()))
        hashes = np.append(_hashes(column.values, seed), np.uint64(0))[column.codes]
        digest = pd.util.hash_array(pd.util.hash_array(digest + salt + (column.codes < 0)) ^ hashes)
    return digest


def _hashes(values: Any, seed: str) -> NDArray[np.uint64]:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufMm":
        return np.asarray(pd.util.hash_array(values.to_numpy()))
    texts = np.fromiter(map(repr, values.tolist()), object, len(values))
    return np.asarray(pd.util.hash_array(texts, hash_key=seed, categorize=False))
