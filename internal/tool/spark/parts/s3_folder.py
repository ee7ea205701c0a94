from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from .folder import Folder


class S3Folder(Folder):
    """Files on S3, through Hadoop's S3A, which has conditional writes from 3.4.2 on."""

    def __init__(self, url: str) -> None:
        self.root = "s3a://" + url.partition("://")[2].rstrip("/")

    def url(self, name: str) -> str:
        return f"{self.root}/{name}"

    def at(self, name: str) -> tuple[Any, Any]:
        """Return Hadoop's file system and path."""
        spark: Any = SparkSession.active()
        path = spark._jvm.org.apache.hadoop.fs.Path(self.url(name))
        return path.getFileSystem(spark._jsc.hadoopConfiguration()), path

    def read(self, name: str) -> bytes | None:
        system, path = self.at(name)
        if not system.exists(path):
            return None
        stream = system.open(path)
        try:
            return bytes(stream.readAllBytes())
        finally:
            stream.close()

    def swap(self, name: str, old: bytes | None, new: bytes) -> bool:
        system, path = self.at(name)
        version = system.getFileStatus(path).getEtag() if system.exists(path) else None
        if (version is None) != (old is None) or self.read(name) != old:
            return False
        creation, condition = system.createFile(path).overwrite(True), "fs.option.create.conditional.overwrite"
        stream = (creation.must(condition + ".etag", version) if version else creation.must(condition, True)).build()
        try:
            stream.write(new)
            stream.close()
        except Py4JJavaError:
            if (now := self.read(name)) == old:
                raise
            return now == new  # the write may have met its own retry
        return True

    def files(self, name: str) -> list[str]:
        system, path = self.at(name)
        names, listing = [], system.listFiles(path, True) if system.exists(path) else None
        while listing and listing.hasNext():
            names.append(listing.next().getPath().toString().removeprefix(path.toString() + "/"))
        return sorted(names)

    def take(self, source: Folder, moves: Iterable[tuple[str, str]]) -> None:
        assert isinstance(source, S3Folder)

        def move(names: tuple[str, str]) -> None:
            (origin, old), (system, new) = source.at(names[0]), self.at(names[1])
            if not origin.exists(old):
                return
            if system.exists(new):  # a move is a copy and a delete, and this one was cut short between them
                origin.delete(old, False)
            elif origin.getUri() != system.getUri():
                jvm: Any = SparkSession.active()._jvm
                jvm.org.apache.hadoop.fs.FileUtil.copy(origin, old, system, new, True, system.getConf())
            elif not system.rename(old, new):
                raise OSError(f"cannot move {old} to {new}")

        with ThreadPoolExecutor(16) as pool:
            list(pool.map(move, moves))

    def remove(self, name: str) -> None:
        system, path = self.at(name)
        system.delete(path, True)
