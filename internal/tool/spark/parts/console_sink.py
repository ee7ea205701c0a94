from __future__ import annotations

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from .folder import Json
from .job import Job
from .stream import Sink


class ConsoleSink(Sink):
    """Prints each batch, as a table of some rows or as JSON lines of all."""

    def __init__(self, json: dict[str, str] | None = None, rows: int = 20, width: int = 20) -> None:
        self.json, self.rows, self.width = json, rows, width

    def fence(self, job: Job, scratch: str) -> None:
        self.job = job

    def commit(self, rows: DataFrame, marker: Json) -> None:
        if self.json:
            lines = rows.select(F.to_json(F.struct("*"), self.json)).collect()
            self.job.tell(print="".join(f'{{"batch":{marker["epoch"]},"op":"insert","row":{line}}}\n' for (line,) in lines))
            return
        rows.persist().count()  # to show a few rows would compute only those
        self.job.tell(print=f"Batch: {marker['epoch']}\n{rows._jdf.showString(self.rows, self.width, False)}")
        rows.unpersist()
