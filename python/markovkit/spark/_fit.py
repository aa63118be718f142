"""Fits in rounds: each partition sums up its rows, and the driver merges the sums."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pyspark.sql import DataFrame

from markovkit import _native
from markovkit._data import Prepared, prepare
from markovkit._errors import UsageError
from markovkit.spark._parts import by_id, gather, on_sample


class _Protocol(NamedTuple):
    """The native calls of a kind. A round is text, and a partition's sums are a shard of bytes."""

    begin: Callable[[Prepared, str | None], tuple[str, list[str] | None]]
    summarise: Callable[[Prepared, str | None, str], bytes]
    conclude: Callable[[list[bytes], str | None, str], _native.Model | str]
    add: Callable[[list[bytes]], bytes] | None = None


_PROTOCOLS = {
    "chain": _Protocol(
        _native.first_chain_round,
        _native.count_chain_shard,
        _native.merge_chain_shards,
        _native.add_chain_shards,
    ),
    "hmm": _Protocol(_native.first_hmm_round, _native.learn_hmm_shard, _native.merge_hmm_shards),
}


def fit(
    kind: str, frame: DataFrame, reading: Mapping[str, Any], options: str | None
) -> _native.Model:
    """The model that one machine would fit to all the rows."""
    if kind not in _PROTOCOLS:
        advice = "fit it to a sample, such as frame.limit(100_000).toArrow()"
        if kind == "ets":
            advice = "use markovkit.spark.forecast"
        raise UsageError(f"this kind of model is not fitted on Spark; {advice}")
    native = _PROTOCOLS[kind]
    first, ids = on_sample(frame, lambda table: native.begin(prepare(table, reading), options))
    parts = frame if ids is None else by_id(frame, ids)

    def go_round(task: str) -> _native.Model | str:
        shards = gather(
            parts, lambda table: native.summarise(prepare(table, {}), options, task), native.add
        )
        return native.conclude(shards, options, task)

    outcome = go_round(first)
    # A frame that its owner has cached must stay so.
    caches = isinstance(outcome, str) and not parts.is_cached
    if caches:
        parts.persist()
    try:
        while isinstance(outcome, str):
            outcome = go_round(outcome)
        return outcome
    finally:
        if caches:
            parts.unpersist()
