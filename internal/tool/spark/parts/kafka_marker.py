from __future__ import annotations

import json
import secrets
import time
from typing import Any

from pyspark.sql import DataFrame

from .folder import Json, Mistake, Outage
from .job import Job
from .kafka_client import kafka_client
from .kafka_sink import KafkaSink
from .stream import Sink


class KafkaMarker(Sink):
    """Writes mbatch's marker after a batch's records, so that the pipeline can move. A failure in between repeats them."""

    keeps_marker = True

    def __init__(self, topic: str, id_prefix: str, sink: KafkaSink) -> None:
        self.topic, self.id_prefix, self.sink = topic, id_prefix, sink

    def fence(self, job: Job, scratch: str) -> Json | None:
        self.jvm: Any = job.spark._jvm
        self.name, options = f"{self.sink.options['topic']}/{job.name}", self.sink.options
        self.topic_id, claim = self.prepare_topics(job), {"owner": secrets.token_hex(13)}
        plain = kafka_client(job, "producer", options)
        try:
            self.send(plain, "owner", claim)
            for turn in 1, 0:  # renewing an id ends its open transaction
                identity = {"kafka.transactional.id": f"{self.id_prefix}/{self.name}/{turn}"}
                self.producer = kafka_client(job, "producer", options | identity)
                self.producer.initTransactions()
                if turn:
                    self.producer.close()
            end = self.send(plain, "owner", claim)  # every marker of an earlier process is before this one
        finally:
            plain.close()
        entry = self.last_entry(kafka_client(job, "consumer", options | {"kafka.isolation.level": "read_committed"}), end)
        if entry.get("version", 1) > 1:
            raise Mistake(
                f"the marker in the topic {self.topic} is of a newer version\nWrite the job again, with the newest mbatch."
            )
        return entry.get("marker") if entry.get("topicId", self.topic_id) == self.topic_id else None

    def prepare_topics(self, job: Job) -> str:
        """Create the marker topic if there is none, and return the id of the one that is written, in Base64."""
        admin, topic = kafka_client(job, "admin", self.sink.options), self.sink.options["topic"]
        try:
            names = admin.listTopics().names().get()
            if topic not in names:
                raise Outage(f"Kafka has no topic '{topic}'\nCreate it first.")
            if self.topic not in names:
                one, default = self.jvm.java.util.Optional.of(1), self.jvm.java.util.Optional.empty()
                compacted = self.jvm.org.apache.kafka.clients.admin.NewTopic(self.topic, one, default)
                admin.createTopics([compacted.configs({"cleanup.policy": "compact"})]).all().get()
            text = admin.describeTopics([topic]).allTopicNames().get()[topic].topicId().toString()
            return text.translate(str.maketrans("-_", "+/")) + "=="
        finally:
            admin.close()

    def send(self, producer: Any, kind: str, entry: Json) -> int:
        key, value = f"{kind}/{self.name}".encode(), json.dumps({"version": 1} | entry).encode()
        return producer.send(self.jvm.org.apache.kafka.clients.producer.ProducerRecord(self.topic, 0, key, value)).get().offset()

    def last_entry(self, consumer: Any, end: int) -> Json:
        """Look back from the end in growing steps, waiting for the transactions of other pipelines."""
        partition, span, found = self.jvm.org.apache.kafka.common.TopicPartition(self.topic, 0), 64, None
        try:
            consumer.assign([partition])
            first = consumer.beginningOffsets([partition])[partition]
            while found is None and end > first:
                start, deadline = max(first, end - span), time.monotonic() + 300
                consumer.seek(partition, start)
                while consumer.position(partition) < end:
                    if time.monotonic() > deadline:
                        raise Outage(f"cannot read the marker topic '{self.topic}'\nA transaction may be open in it.")
                    for record in consumer.poll(self.jvm.java.time.Duration.ofMillis(200)).records(partition):
                        if record.offset() < end and record.key() == f"marker/{self.name}".encode():
                            found = json.loads(record.value() or "{}")
                end, span = start, span * 16
        finally:
            consumer.close()
        return found or {}

    def commit(self, rows: DataFrame, marker: Json) -> None:
        self.sink.commit(rows, marker)
        self.producer.beginTransaction()
        self.send(self.producer, "marker", {"marker": marker, "topicId": self.topic_id})
        self.producer.commitTransaction()
