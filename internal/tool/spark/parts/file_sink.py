from __future__ import annotations

import posixpath
import re
import secrets

from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F

from .folder import Folder, Json, Outage, sealed, unsealed
from .job import Job
from .stream import Sink


class FileSink(Sink):
    """Commits files as mbatch does: by replacing a head, which names them and holds the marker."""

    keeps_marker = True

    def __init__(self, folder: Folder, format: str, options: dict[str, str], partition_by: list[str] | None = None) -> None:
        self.folder, self.format, self.options, self.partition_by = folder, format, options, partition_by or []
        self.owner = secrets.token_hex(13)

    def fence(self, job: Job, scratch: str) -> Json | None:
        self.checkpoint, self.scratch = job.checkpoint, scratch
        self.head_name, self.staging = f"_mbatch/{job.name}/head", f"_mbatch/{job.name}/staged"
        for _ in range(20):
            self.stored = self.folder.read(self.head_name)
            head = unsealed("head", self.stored, self.folder.url(self.head_name)) if self.stored else {}
            if self.replace_head(head):
                break
        leftovers = self.folder.files(self.staging)
        # A later owner fences before it stages. So if the head is ours after the listing, none of these files is its.
        if self.folder.read(self.head_name) != self.stored:
            raise self.fenced()
        for name in leftovers:
            self.folder.remove(f"{self.staging}/{name}")
        self.checkpoint.remove(scratch)
        return head.get("marker")

    def replace_head(self, head: Json) -> bool:
        data = sealed("head", head | {"owner": self.owner})
        if not self.folder.swap(self.head_name, self.stored, data):
            return False
        self.stored = data
        self.folder.take(self.folder, [(file["from"], file["to"]) for file in head.get("files", [])])
        return True

    def fenced(self) -> Outage:
        return Outage(
            f"this query is fenced out of {self.folder.url(self.head_name)}\n"
            "A pipeline of the same name has taken over the folder. Run only one of them, or name them differently."
        )

    def commit(self, rows: DataFrame, marker: Json) -> None:
        # Spark gives its files their final suffix at once, so it writes them in the checkpoint, where no reader looks.
        run, seen = secrets.token_hex(6), Observation()
        written = f"{self.scratch}/{run}"
        rows = rows.withColumn(run, F.spark_partition_id()).observe(seen, F.collect_set(run).alias("tasks")).drop(run)
        rows.write.partitionBy(self.partition_by).options(**self.options).format(self.format).save(self.checkpoint.url(written))
        tasks, found, moves = set(seen.get["tasks"]), set(), []
        files: list[Json] = []
        for path in self.checkpoint.files(written):
            folder, name = posixpath.split(path)
            part = re.fullmatch(r"part-(\d+)-.*[-.]c\d+(\..*)", name)
            if part and int(part[1]) in tasks:  # the first task writes a file even of no rows
                found.add(int(part[1]))
                stem = f"part-{marker['epoch']:010}-{run}-{len(files):05}"
                suffix = f".{self.format}" if self.format in ("parquet", "avro") else part[2]
                moves.append((f"{written}/{path}", f"{self.staging}/{stem}.staged"))
                files.append({"from": moves[-1][1], "to": posixpath.join(folder, stem + suffix)})
        self.folder.take(self.checkpoint, moves)
        if found != tasks or not {f"{self.staging}/{name}" for name in self.folder.files(self.staging)} >= {m[1] for m in moves}:
            raise (
                self.fenced()
                if self.folder.read(self.head_name) != self.stored
                else Outage(
                    f"the driver cannot see all that the executors wrote to {self.checkpoint.url(written)}\n"
                    "Put the checkpoint and the output on storage that all of Spark's machines share."
                )
            )
        if not self.replace_head({"marker": marker, "files": files}):
            raise self.fenced()
        self.checkpoint.remove(written)
