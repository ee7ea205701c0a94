"""Write Avro files with fastavro (write DIR), or check that the copies of them hold the same records (check DIR)."""

import datetime as dt
import decimal
import pathlib
import sys
from typing import Any

import fastavro

CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2"]
TYPES: dict[str, Any] = {
    "id": "long",
    "flag": "boolean",
    "small": ["null", "int"],
    "ratio": "float",
    "price": "double",
    "text": ["string", "null"],
    "blob": "bytes",
    "suit": {"type": "enum", "name": "Suit", "symbols": ["A", "B"]},
    "pair": {"type": "fixed", "name": "Pair", "size": 2},
    "money": {"type": "bytes", "logicalType": "decimal", "precision": 28, "scale": 3},
    "day": {"type": "int", "logicalType": "date"},
    "millis": {"type": "long", "logicalType": "timestamp-millis"},
    "micros": {"type": "long", "logicalType": "timestamp-micros"},
    "local": {"type": "long", "logicalType": "local-timestamp-millis"},
    "counts": {"type": "map", "values": ["null", "long"]},
    "items": {"type": "array", "items": {"type": "record", "name": "I", "fields": [{"name": "suit", "type": "Suit"}]}},
}
SCHEMA = {"type": "record", "name": "R", "fields": [{"name": name, "type": t} for name, t in TYPES.items()]}


def row(i: int) -> dict[str, Any]:
    time = dt.datetime(1969, 12, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=i * 1001)
    values = [
        *(i, i % 2 == 0, -i if i % 3 else None, i / 4, i / 7, "é" * (i % 9) if i % 5 else None, bytes([i % 256])),
        *("AB"[i % 2], b"xy", decimal.Decimal((i - 2500) ** 7).scaleb(-3), time.date(), time),
        *(time.replace(microsecond=i), time.replace(tzinfo=None), {str(k): k or None for k in range(i % 4)}),
        [{"suit": "B"}] * (i % 3),
    ]
    return dict(zip(TYPES, values, strict=True))


def main() -> None:
    rows, folder = [row(i) for i in range(5000)], pathlib.Path(sys.argv[2])
    if sys.argv[1] == "write":
        for codec in CODECS:
            with open(folder / f"{codec}.avro", "wb") as out:
                fastavro.writer(out, SCHEMA, rows, codec=codec)
        return
    got: list[Any] = []
    for path in folder.glob("*.avro"):
        with open(path, "rb") as copy:
            got += fastavro.reader(copy)
    if sorted(got, key=lambda r: r["id"]) != [r for r in rows for _ in CODECS]:
        sys.exit(f"the {len(got)} records in {folder} differ from the originals")


if __name__ == "__main__":
    main()
