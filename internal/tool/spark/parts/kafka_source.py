from __future__ import annotations

import json
import re

from pyspark.sql import DataFrame

from .folder import Json, Mistake
from .job import Job
from .kafka_client import kafka_client
from .origin import NEW_START

EARLIEST = -2


class KafkaSource:
    """Topics, whose offsets go into markers and can come from one."""

    def __init__(self, job: Job, table: str, options: dict[str, str]) -> None:
        self.job, self.table, self.options = job, table, options

    def reads(self, topic: str) -> bool:
        if "subscribePattern" in self.options:
            return re.fullmatch(self.options["subscribePattern"], topic) is not None
        if "assign" in self.options:
            return topic in json.loads(self.options["assign"])
        return topic in map(str.strip, self.options["subscribe"].split(","))

    def key_in(self, offsets: Json) -> str:
        """Find the table among a marker's offsets: by its name or, if it has been renamed, by its topics."""
        topics = {key: {name.rpartition(":")[0] for name in position if name[0] != "#"} for key, position in offsets.items()}
        keys = [key for key in offsets if all(map(self.reads, topics[key])) and (key == self.table or key not in self.job.topics)]
        if self.table not in keys and len(keys) != 1:
            raise Mistake(f"the output was written from other tables or topics than {self.table}\n{NEW_START}")
        return self.table if self.table in keys else keys[0]

    def go_on_from(self, position: dict[str, int]) -> None:
        """Spell out where each partition starts. One that the marker lacks is new, and is read from its beginning."""
        if "assign" in self.options:
            partitions = json.loads(self.options["assign"])
        else:
            consumer = kafka_client(self.job, "consumer", self.options)
            try:
                partitions = {topic: range(len(each)) for topic, each in consumer.listTopics().items() if self.reads(topic)}
            finally:
                consumer.close()
        starts = {topic: {i: position.get(f"{topic}:{i}", EARLIEST) for i in each} for topic, each in partitions.items()}
        self.options = {name: value for name, value in self.options.items() if not name.startswith("starting")}
        self.options["startingOffsets"] = json.dumps(starts)


def read_kafka(job: Job, table: str, options: dict[str, str]) -> DataFrame:
    source = job.topics.setdefault(table, KafkaSource(job, table, options))
    return job.spark.readStream.format("kafka").options(**source.options).option("mbatch.table", table).load()
