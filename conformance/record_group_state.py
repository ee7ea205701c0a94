#!/usr/bin/env python3
"""Record how Apache Spark calls a function of applyInPandasWithState.

Usage: record_group_state.py FILE.json        (needs Java 17, pyspark 4.1.2, pandas and pyarrow)

Each case gives batches of rows (key, at, do), where `at` is the event time in seconds. The function counts its
key's rows in its state, does what the last row says, and emits what it saw. The file is rewritten with those
calls, by micro-batch, in "calls". groupstate's tests run the same function. Give a key at most one timely row in
a batch: with more, PySpark 4.1.2's worker can fail on its own.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

Json = dict[str, Any]

CALL = "key STRING, rows LONG, timedOut BOOLEAN, before LONG, watermark LONG"
TIMEOUTS = {"none": "NoTimeout", "event": "EventTimeTimeout"}


def function(key: Any, chunks: Iterable[pd.DataFrame], state: Any) -> Iterator[pd.DataFrame]:
    """Follow the words of the last row: keep, remove, and timeout=SECONDS."""
    rows = [row for chunk in chunks for row in chunk.to_dict("records")]
    before = state.get[0] if state.exists else -1
    words = rows[-1]["do"].split() if rows else ["keep"]
    # Keeping is spelled out, because PySpark 4.1.2 stores nothing after a call that changes nothing, and so leaves
    # the old timeout to fire in every batch, against Spark's rule that each call clears it.
    if "remove" in words or ("keep" in words and before < 0):
        state.remove()
    else:
        state.update((before if "keep" in words else max(before, 0) + len(rows),))
    for word in words:
        if word.startswith("timeout="):
            state.setTimeoutTimestamp(round(float(word.removeprefix("timeout=")) * 1000))
    seen = {"key": key[0], "rows": len(rows), "timedOut": state.hasTimedOut, "before": before}
    yield pd.DataFrame([seen | {"watermark": state.getCurrentWatermarkMs()}])


def record(spark: SparkSession, case: Json, folder: Path) -> None:
    """Run a case's batches one by one, and set its calls, and its error if Spark gave one."""
    calls: list[list[Json]] = []

    def keep(batch: DataFrame, _: int) -> None:
        if rows := sorted((row.asDict() for row in batch.collect()), key=lambda row: row["key"]):
            calls.append(rows)

    (folder / "in").mkdir()
    query = (
        spark.readStream.schema("key STRING, at DOUBLE, do STRING")
        .json(str(folder / "in"))
        .selectExpr("key", "timestamp_seconds(at) AS ts", "do")
        .withWatermark("ts", "10 seconds")
        .groupBy("key")
        .applyInPandasWithState(function, CALL, "count LONG", "update", TIMEOUTS[case["timeout"]])
        .writeStream.outputMode("update")
        .option("checkpointLocation", str(folder / "checkpoint"))
        .foreachBatch(keep)
        .start()
    )
    case.pop("fails", None)
    try:
        for number, batch in enumerate(case["batches"]):
            lines = (json.dumps(dict(zip(("key", "at", "do"), row, strict=True))) for row in batch)
            (folder / "next").write_text("\n".join(lines))
            (folder / "next").rename(folder / "in" / f"{number}.json")
            query.processAllAvailable()
    except PySparkException as error:
        print(case["name"], "failed:", error, file=sys.stderr)
        case["fails"] = True
    query.stop()
    case["calls"] = calls


def layout(case: Json) -> str:
    """Return a case as JSON with one batch on each line."""
    fields = []
    for name, value in case.items():
        text = json.dumps(value)
        if isinstance(value, list):
            text = "[\n" + ",\n".join("   " + json.dumps(batch) for batch in value) + "\n  ]"
        fields.append(f'  "{name}": {text}')
    return " {\n" + ",\n".join(fields) + "\n }"


def main() -> None:
    path = Path(sys.argv[1])
    cases = json.loads(path.read_text())
    os.environ["PYSPARK_PYTHON"] = sys.executable
    spark = (
        SparkSession.builder.master("local[1]")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.sql.shuffle.partitions", "1")
        .config("spark.sql.session.timeZone", "UTC")
        .getOrCreate()
    )
    spark.sparkContext.setLogLevel("OFF")
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            record(spark, case, Path(folder))
    spark.stop()
    path.write_text("[\n" + ",\n".join(map(layout, cases)) + "\n]\n")


if __name__ == "__main__":
    main()
