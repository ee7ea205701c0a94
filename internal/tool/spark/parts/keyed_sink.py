from __future__ import annotations

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from .folder import Json
from .job import Job
from .stream import Sink


class KeyedSink(Sink):
    """Gives a sink with a primary key the last row of each key in a batch."""

    def __init__(self, key: list[str], sink: Sink) -> None:
        self.key, self.sink, self.keeps_marker = key, sink, sink.keeps_marker

    def fence(self, job: Job, scratch: str) -> Json | None:
        return self.sink.fence(job, scratch)

    def commit(self, rows: DataFrame, marker: Json) -> None:
        latest_first = Window.partitionBy(*self.key).orderBy(F.desc("_place"))
        ranked = rows.withColumn("_place", F.monotonically_increasing_id()).withColumn(
            "_place", F.row_number().over(latest_first)
        )
        self.sink.commit(ranked.where("_place = 1").drop("_place"), marker)
