from __future__ import annotations

import secrets
import uuid
from dataclasses import dataclass

from .folder import Json, Mistake

NEW_START = (
    "Going on would repeat or skip rows. Use the checkpoint that wrote that output; or write to an empty place; "
    "or choose another pipeline name (--name), with a new checkpoint, to add this query's rows to what is there."
)


@dataclass
class Origin:
    """Where a checkpoint of Spark began: at the start of a pipeline, or after the batch that a marker names."""

    name: str
    query: str
    tables: list[str]
    follows: Json | None

    def epoch(self, batch: int) -> int:
        return batch + (self.follows["epoch"] + 1 if self.follows else 0)

    def attempt(self, batch: int) -> str:
        """Spark replays a batch with the same offsets, so all tries at it share one name."""
        return f"{self.name}x{batch}"

    def batch_of(self, marker: Json | None) -> int | None:
        """Return the batch of this checkpoint that a marker names: -1 for the one before the first, None for any other."""
        if (marker or {}).get("attempt") == (self.follows or {}).get("attempt"):
            return -1
        if marker and marker["attempt"] == self.attempt(marker["epoch"] - self.epoch(0)):
            return marker["epoch"] - self.epoch(0)
        return None


def choose_origin(
    old: Origin | None, planned: int, done: int, markers: dict[str, Json | None], tables: list[str], obstacle: str
) -> Origin:
    """Return old if the sinks' markers agree with its last planned and done batches, or else go on from the markers."""
    batches = {sink: old.batch_of(marker) if old else None for sink, marker in markers.items()}
    for sink, marker in markers.items():
        if not old or old.epoch(done) < 0 or batches[sink] == done:
            continue
        if not marker or marker["query"] == old.query and marker["epoch"] < old.epoch(done):
            raise Mistake(
                f"the checkpoint committed batch {old.epoch(done)}, but {sink} does not have it\n"
                "The table is new to the script, or its output was deleted or rolled back, so going on would leave rows out. "
                "Put it back; or use a new checkpoint and a new place to write everything again."
            )
    if old and all(batch is not None and batch <= planned for batch in batches.values()):
        if old.tables == tables:
            return old
        if planned >= 0:
            raise Mistake(
                f"the checkpoint read the streams {old.tables}, and the script reads {tables}\n"
                "Spark knows them by their order, so they cannot change. Use a new checkpoint."
            )
    sink, marker = next(((sink, marker) for sink, marker in markers.items() if marker), ("", None))
    if marker and any(not other or other["attempt"] != marker["attempt"] for other in markers.values()):
        obstacle = "the sinks are not all at that batch. If a run was cut short, finish it where it ran"
    if marker and old and done >= 0 and old.query != marker["query"]:
        obstacle = "the checkpoint has written other output"
    if marker and obstacle:
        raise Mistake(
            f"{sink} holds batch {marker['epoch']}, which Spark's checkpoint does not know of, and {obstacle}\n{NEW_START}"
        )
    return Origin("spark" + secrets.token_hex(6), marker["query"] if marker else str(uuid.uuid4()), tables, marker)
