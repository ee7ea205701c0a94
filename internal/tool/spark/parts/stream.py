from __future__ import annotations

import json
import threading
from dataclasses import asdict
from functools import reduce
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from .folder import Json, Mistake, sealed, unsealed
from .origin import Origin, choose_origin

if TYPE_CHECKING:
    from .job import Job


class Sink:
    """A place for rows. This one discards them."""

    keeps_marker = False

    def fence(self, job: Job, scratch: str) -> Json | None:
        """Shut out earlier processes, and return the marker. scratch is the sink's own folder in the checkpoint."""
        return None

    def commit(self, rows: DataFrame, marker: Json) -> None:
        """Write all rows, and the marker with them."""
        rows.write.format("noop").mode("append").save()


class Stream:
    """One query of Spark: an INSERT that keeps state, or all those that keep none, so that their sinks stay in step."""

    def __init__(self, job: Job, home: str, mode: str, stateful: bool) -> None:
        self.job, self.home, self.mode, self.stateful = job, "spark/" + quote(home, safe=""), mode, stateful
        self.inserts: dict[str, DataFrame] = {}
        self.unreported: set[int] = set()  # batches that are written, until their progress is shown
        self.writing = threading.Lock()
        self.failure: Exception | None = None

    def frame(self) -> DataFrame:
        """Return the rows of the one sink, or a column of whole rows for each sink."""
        if len(self.inserts) == 1:
            return next(iter(self.inserts.values()))
        tagged = [rows.select(F.struct("*").alias(f"sink{i}")) for i, rows in enumerate(self.inserts.values())]
        return reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), tagged)

    def find_tables(self) -> list[str]:
        """Return the streams that are read, in the order of Spark's offset log."""
        tables, leaves = [], self.frame()._jdf.queryExecution().analyzed().collectLeaves()
        for leaf in map(leaves.apply, range(leaves.size())):
            if leaf.nodeName() == "StreamingRelationV2":
                tables.append(leaf.extraOptions().get("mbatch.table"))
            elif leaf.nodeName() == "StreamingRelation":
                tables.append(leaf.dataSource().options().apply("mbatch.table"))
        return tables

    def last_in(self, log: str, origin: Origin | None) -> int:
        names = self.job.checkpoint.files(f"{self.home}/{origin.name}/{log}") if origin else []
        return max((int(name) for name in names if name.isdigit()), default=-1)

    def recover(self) -> None:
        """Fence the sinks, and choose between Spark's checkpoint and a new one that follows their markers."""
        job, record, tables = self.job, self.home + "/origin", self.find_tables()
        sinks = {name: job.sinks[name] for name in self.inserts}
        markers = {name: sink.fence(job, f"{self.home}/written/{quote(name, safe='')}") for name, sink in sinks.items()}
        markers = {name: marker for name, marker in markers.items() if sinks[name].keeps_marker}
        stored = job.checkpoint.read(record)
        old = Origin(**unsealed("origin", stored, job.checkpoint.url(record))) if stored else None
        obstacle = next((f"the output does not say what was read of {name}" for name in tables if name not in job.topics), "")
        if self.stateful:
            obstacle = "state cannot move. To rebuild it, replay from a time, with 'startingTimestamp'"
        self.origin = choose_origin(old, self.last_in("offsets", old), self.last_in("commits", old), markers, tables, obstacle)
        self.committed = {name: self.origin.batch_of(marker) for name, marker in markers.items()}
        if self.origin.follows and self.last_in("offsets", self.origin) < 0:
            for name in tables:
                job.topics[name].go_on_from(self.origin.follows["offsets"][self.key(name)])
            job.say("going on from the sinks' marker, with a new checkpoint of Spark", batch=self.origin.epoch(0))
        else:
            what = "resuming from the checkpoint" if self.origin is old else "starting with a new checkpoint"
            job.say(
                what, checkpoint=job.checkpoint.url(self.home), batch=self.origin.epoch(self.last_in("commits", self.origin) + 1)
            )
        if self.origin is not old:
            job.record(record, stored, sealed("origin", asdict(self.origin)))
            if old:
                job.checkpoint.remove(f"{self.home}/{old.name}")

    def key(self, table: str) -> str:
        """Return a table's name in markers, which is the one that it was first read under."""
        return self.job.topics[table].key_in(self.origin.follows.get("offsets", {})) if self.origin.follows else table

    def start(self, trigger: dict[str, Any]) -> None:
        self.planned, self.done = self.last_in("offsets", self.origin), self.last_in("commits", self.origin)
        counts = [F.count(f"sink{i}" if len(self.inserts) > 1 else "*").alias(f"sink{i}") for i in range(len(self.inserts))]
        writer = (
            self.frame().observe("mbatch", *counts).writeStream.outputMode(self.mode).trigger(**trigger).foreachBatch(self.write)
        )
        self.query = writer.option("checkpointLocation", self.job.checkpoint.url(f"{self.home}/{self.origin.name}")).start()

    def failed_after_replay(self) -> bool:
        """Spark 4.1 fails in Kafka's metrics once it has replayed and committed a batch. Started again, it goes on."""
        return self.done < self.planned == self.last_in("commits", self.origin) == self.last_in("offsets", self.origin)

    def marker(self, batch: int) -> Json:
        """Spark logs where a batch ends before it runs: a version, its settings, and a line for each stream."""
        origin, offsets = self.origin, dict[str, Json]()
        log = self.job.checkpoint.read(f"{self.home}/{origin.name}/offsets/{batch}") or b""
        for table, line in zip(origin.tables, log.splitlines()[2:]):
            if table in self.job.topics and line != b"-":
                before = origin.follows["offsets"][self.key(table)] if origin.follows else {}
                ends = {f"{topic}:{i}": end for topic, each in json.loads(line).items() for i, end in each.items()}
                if offsets.setdefault(self.key(table), before | ends) != before | ends and not self.stateful:
                    raise Mistake(f"Spark reads {table} twice, up to different offsets\nDeclare a table for each use.")
        identity = {"pipeline": self.job.name, "query": origin.query, "epoch": origin.epoch(batch)}
        return identity | {"attempt": origin.attempt(batch), "offsets": offsets}

    def write(self, frame: DataFrame, batch: int) -> None:
        with self.writing:
            if self.job.stopping.is_set():
                raise InterruptedError("the job is stopping")
            try:
                self.commit(frame, batch)
                self.unreported.add(batch)
            except Exception as error:
                self.failure = error  # Spark would pass it on as text
                raise

    def commit(self, frame: DataFrame, batch: int) -> None:
        marker, several = self.marker(batch), len(self.inserts) > 1
        if several:
            frame.persist()
        for i, name in enumerate(self.inserts):
            # A batch that a sink already has is still computed, since Spark's state moves on only then.
            sink = Sink() if self.committed.get(name) == batch else self.job.sinks[name]
            sink.commit(frame.where(f"sink{i} IS NOT NULL").select(f"sink{i}.*") if several else frame, marker)
        if several:
            frame.unpersist()

    def report(self) -> None:
        """Pass on Spark's progress for the batches that have ended."""
        for progress in [json.loads(p.json) for p in self.query.recentProgress] if self.unreported else []:
            if progress["batchId"] in self.unreported and "addBatch" in progress["durationMs"]:
                self.job.tell(progress=self.as_mbatch(progress))
                self.unreported.remove(progress["batchId"])

    def as_mbatch(self, progress: Json) -> Json:
        for table, source in zip(dict.fromkeys(self.origin.tables), progress["sources"]):
            source["name"] = table
        for source in progress["sources"]:
            if not source["description"].startswith("Kafka"):
                source.update(startOffset=None, endOffset=None, latestOffset=None)
        counts = progress.pop("observedMetrics", {}).get("mbatch", {})
        sinks = [{"name": name, "numOutputRows": counts.get(f"sink{i}", 0)} for i, name in enumerate(self.inserts)]
        identity = {"id": self.origin.query, "name": self.job.name, "batchId": self.origin.epoch(progress["batchId"])}
        return progress | identity | {"sink": sinks[0], "sinks": sinks}
