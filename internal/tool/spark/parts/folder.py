from __future__ import annotations

import fcntl
import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class Mistake(Exception):
    """The script, the checkpoint and the output do not fit together."""


class Outage(Exception):
    """Another system or process keeps the job from going on."""


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def sealed(kind: str, value: Json) -> bytes:
    """Return a small file as mbatch stores it: its kind and version, JSON, and a checksum."""
    data = f"mbatch {kind} v1\n{json.dumps(value)}\n".encode()
    return data + b"crc32c %08x\n" % crc32c(data)


def unsealed(kind: str, data: bytes, place: str) -> Json:
    if data[-16:] != b"crc32c %08x\n" % crc32c(data[:-16]):
        raise Outage(f"{place} is damaged: its checksum does not match\nRestore the file from a copy.")
    header, body, _ = data.split(b"\n", 2)
    if header != f"mbatch {kind} v1".encode():
        raise Mistake(f"{place} has a format that this job does not know\nWrite the job again, with the newest mbatch.")
    return json.loads(body)


class Folder:
    """Durable files on a disk that the driver and the executors all have at the same path."""

    def __init__(self, path: str) -> None:
        self.root = os.path.abspath(path)

    def url(self, name: str) -> str:
        return f"file://{self.root}/{name}"

    def read(self, name: str) -> bytes | None:
        path = Path(self.root, name)
        return path.read_bytes() if path.exists() else None

    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        """Replace a small file all at once, if it still holds old."""
        path = Path(self.root, name)
        self.make(path.parent)
        with open(path.with_name(".swap.lock"), "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self.read(name) != old:
                return False
            temporary = path.with_name(".swap.tmp")
            temporary.write_bytes(new)
            self.sync(temporary)
            temporary.replace(path)
            self.sync(path.parent)
        return True

    def files(self, name: str) -> list[str]:
        """Return the paths of the files at any depth below a folder, from there on."""
        top = Path(self.root, name)
        return sorted(str(path.relative_to(top)) for path in top.rglob("*") if path.is_file())

    def take(self, source: Folder, moves: Iterable[tuple[str, str]]) -> None:
        """Durably move files here, and pass over those that are gone."""
        folders = set()
        for old, new in moves:
            path = Path(self.root, new)
            if Path(source.root, old).exists():
                self.make(path.parent)
                self.sync(shutil.move(Path(source.root, old), path))
            folders.add(path.parent)
        for folder in filter(Path.exists, folders):
            self.sync(folder)

    def remove(self, name: str) -> None:
        path = Path(self.root, name)
        shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)

    def make(self, folder: Path) -> None:
        if not folder.is_dir():
            self.make(folder.parent)
            folder.mkdir(exist_ok=True)
            self.sync(folder.parent)

    def sync(self, path: Path | str) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
