from __future__ import annotations

from pyspark.sql import Column, DataFrame

from .folder import Json
from .stream import Sink


class KafkaSink(Sink):
    """Spark's own producer, which has no transactions."""

    def __init__(self, options: dict[str, str], record: dict[str, Column]) -> None:
        self.options, self.record = options, record

    def commit(self, rows: DataFrame, marker: Json) -> None:
        records = rows.select(*(column.alias(name) for name, column in self.record.items()))
        records.write.format("kafka").options(**self.options).save()
