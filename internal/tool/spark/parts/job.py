from __future__ import annotations

import fcntl
import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from .folder import Folder, Mistake, Outage
from .stream import Sink, Stream


def env(name: str) -> str:
    if name not in os.environ:
        raise Mistake(f"the job needs the environment variable {name}\nSet it where Spark's driver runs.")
    return os.environ[name]


class Job:
    """Runs the pipeline's queries until they end, one fails, or it is asked to stop."""

    def __init__(self, name: str, checkpoint: Folder, trigger: dict[str, Any], settings: dict[str, str]) -> None:
        self.name, self.checkpoint, self.trigger, self.settings = name, checkpoint, trigger, settings
        self.sinks: dict[str, Sink] = {}
        self.topics: dict[str, Any] = {}  # the KafkaSource of each Kafka table
        self.streams: dict[str, Stream] = {}
        self.stopping = threading.Event()
        self.leash = os.environ.get("MBATCH_LEASH")  # a file that `mbatch run` keeps locked for as long as the job is to run

    def sink(self, name: str, sink: Sink) -> None:
        self.sinks.setdefault(name, sink)

    def insert(self, sink: str, rows: DataFrame, mode: str = "append", stateful: bool = False) -> None:
        home = "state-" + sink if stateful else "stateless"
        inserts = self.streams.setdefault(home, Stream(self, home, mode, stateful)).inserts
        inserts[sink] = inserts[sink].union(rows) if sink in inserts else rows

    def record(self, name: str, old: bytes | None, new: bytes) -> None:
        if not self.checkpoint.swap(name, old, new):
            raise Outage(f"another job uses the checkpoint {self.checkpoint.url('')}\nRun only one of them.")

    def tell(self, **event: Any) -> None:
        """Report to `mbatch run`, or else to whoever reads the driver's output."""
        sys.stdout.write(f"\nmbatch {json.dumps(event)}\n" if self.leash else event.get("print", json.dumps(event) + "\n"))
        sys.stdout.flush()

    def say(self, message: str, **details: Any) -> None:
        self.tell(log=message, details=details)

    def run(self, pipeline: Callable[[SparkSession, Job], None]) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                signal.signal(number, lambda *_: self.stopping.set())
        if self.leash:
            threading.Thread(target=self.await_release, args=[open(self.leash)], daemon=True).start()
        try:
            self.start(pipeline)
            self.watch()
        except Exception as error:
            if self.leash:
                self.tell(error=type(error).__name__, text=str(error), trace=traceback.format_exc())
            raise
        finally:
            for stream in self.streams.values():
                if hasattr(stream, "query"):
                    stream.query.stop()

    def await_release(self, leash: Any) -> None:
        fcntl.flock(leash, fcntl.LOCK_SH)
        self.stopping.set()

    def start(self, pipeline: Callable[[SparkSession, Job], None]) -> None:
        self.spark = SparkSession.builder.appName(self.name).config(map=dict(self.settings)).getOrCreate()
        pipeline(self.spark, self)  # Spark checks every query before any sink is touched
        if self.stopping.is_set():
            return
        for stream in self.streams.values():
            stream.recover()
            stream.inserts.clear()
        pipeline(self.spark, self)  # now the sources know where to start
        for stream in self.streams.values():
            stream.start(self.trigger)

    def watch(self) -> None:
        running = [stream for stream in self.streams.values() if hasattr(stream, "query")]
        while running:
            time.sleep(0.1)
            for stream in list(running):
                stopping = self.stopping.is_set()  # from then on no batch begins
                writing, active = stream.writing.locked(), stream.query.isActive
                stream.report()
                if failure := stream.failure or not active and not stopping and stream.query.exception():
                    if not stream.failed_after_replay():
                        raise failure
                    self.say("finished a batch that was cut short", batch=stream.origin.epoch(stream.planned))
                    stream.unreported.clear()
                    stream.start(self.trigger)
                elif not active or stopping and not writing and not stream.unreported:
                    running.remove(stream)
