from __future__ import annotations

import json
from typing import Any

from pyspark.sql import DataFrame

from .folder import Folder, Json, Mistake, Outage, unsealed
from .job import Job
from .stream import Sink


class DeltaSink(Sink):
    """Commits each batch with the marker as its userMetadata, and the epoch as its txn."""

    keeps_marker = True

    def __init__(self, folder: Folder, options: dict[str, str], partition_by: list[str] | None = None) -> None:
        self.folder, self.options, self.partition_by = folder, options, partition_by

    def look(self) -> tuple[int, dict[str, int]]:
        """Return the table's version, and the pipeline's txn versions: its epoch, mbatch's owner, and mbatch's record."""
        jvm: Any = self.job.spark._jvm
        log = jvm.org.apache.spark.sql.delta.DeltaLog.forTable(self.job.spark._jsparkSession, self.folder.url(""))
        snapshot = log.update(False, jvm.scala.Option.empty(), jvm.scala.Option.empty())
        found = {part: snapshot.transactions().get(self.app + part) for part in ("", "/owner", "/record")}
        return snapshot.version(), {part: each.get() for part, each in found.items() if each.isDefined()}

    def marker_at(self, version: int, txns: dict[str, int]) -> Json | None:
        if "" not in txns:
            return None
        name = f"_mbatch/{self.job.name}/commits/{txns.get('/record')}"
        marker = unsealed("delta-commit", data, self.folder.url(name)).get("marker") if (data := self.folder.read(name)) else None
        while not marker or marker["epoch"] != txns[""]:
            entry = self.folder.read(f"_delta_log/{version:020}.json")
            if entry is None:
                raise Mistake(
                    f"{self.folder.url('')} has lost the marker of batch {txns['']}\nUse another name, and a new checkpoint."
                )
            actions, version = [json.loads(line) for line in entry.splitlines() if line], version - 1
            if any(action.get("txn", {}).get("appId") == self.app for action in actions):
                marker = next(json.loads(action["commitInfo"]["userMetadata"]) for action in actions if "commitInfo" in action)
        if marker.get("mbatch", 1) > 1:
            raise Mistake(
                f"the marker in {self.folder.url('')} is of a newer version\nWrite the job again, with the newest mbatch."
            )
        return marker

    def fence(self, job: Job, scratch: str) -> Json | None:
        self.job, self.app = job, f"mbatch/{job.name}"
        version, self.txns = self.look()
        return self.marker_at(version, self.txns)

    def commit(self, rows: DataFrame, marker: Json) -> None:
        fenced = Outage(
            f"this query is fenced out of {self.folder.url('')}\nAnother pipeline of the same name writes to the table."
        )
        if self.look()[1] != self.txns:
            raise fenced
        writer = rows.write.format("delta").mode("append").options(**self.options, txnAppId=self.app, txnVersion=marker["epoch"])
        writer = writer.partitionBy(self.partition_by) if self.partition_by else writer
        writer.option("userMetadata", json.dumps({"mbatch": 1} | marker)).save(self.folder.url(""))
        # Delta passes over a write in silence if another process has just committed its epoch.
        version, txns = self.look()
        if (self.marker_at(version, txns) or {}).get("attempt") != marker["attempt"]:
            raise fenced
        self.txns = self.txns | {"": marker["epoch"]}
