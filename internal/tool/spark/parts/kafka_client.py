from __future__ import annotations

from pathlib import Path
from typing import Any

from .job import Job


def jaas(module: str, username: str, password: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
    login = f'username="{username.translate(escapes)}" password="{password.translate(escapes)}"'
    return f"org.apache.kafka.common.security.{module} required {login};"


def pem(path: str) -> str:
    """The driver reads keys and certificates, so that the executors need no copy of the files."""
    return Path(path).read_text()


def kafka_client(job: Job, kind: str, options: dict[str, str]) -> Any:
    """Return an "admin", or a "consumer" or "producer" of bytes, of Kafka's Java client in the driver."""
    jvm: Any = job.spark._jvm
    settings = {name.removeprefix("kafka."): value for name, value in options.items() if name.startswith("kafka.")}
    if kind == "admin":
        return jvm.org.apache.kafka.clients.admin.AdminClient.create(settings)
    coder = "deserializer" if kind == "consumer" else "serializer"
    for part in "key", "value":
        settings[f"{part}.{coder}"] = f"org.apache.kafka.common.serialization.ByteArray{coder.title()}"
    return getattr(jvm, f"org.apache.kafka.clients.{kind}.Kafka{kind.title()}")(settings)
