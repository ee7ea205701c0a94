from __future__ import annotations

from urllib.parse import parse_qsl, unquote, urlsplit

from pyspark.sql import DataFrame

from .folder import Mistake
from .job import Job


def jdbc(url: str) -> dict[str, str]:
    """Turn libpq's URL into the options of Java's driver, whose own URL then has no secret."""
    parts = urlsplit(url.removeprefix("jdbc:"))
    if parts.scheme not in ("postgres", "postgresql") or not parts.hostname:
        raise Mistake("the option 'url' is not a URL with a host\nOn Spark, write postgres://user:password@host:5432/database.")
    options = {
        "driver": "org.postgresql.Driver",
        "url": f"jdbc:postgresql://{parts.netloc.rpartition('@')[2]}{parts.path or '/'}",
    }
    options |= {name: unquote(value) for name, value in (("user", parts.username), ("password", parts.password)) if value}
    for name, value in parse_qsl(parts.query):
        if name.startswith("ssl") or name in ("user", "password"):
            options[name] = value
        elif name == "connect_timeout":
            options["connectTimeout"] = value
        elif name.startswith("keepalives"):  # Java takes their times from the system
            options["tcpKeepAlive"] = str(("keepalives", "0") not in parse_qsl(parts.query)).lower()
        elif name == "hostaddr":
            raise Mistake("Java's driver has no hostaddr, which the option 'url' sets\nOn Spark, give the address as the host.")
        else:
            setting = value if name == "options" else f"-c {name}=" + value.replace("\\", "\\\\").replace(" ", "\\ ")
            options["options"] = f"{options.get('options', '')} {setting}"
    return options


def identifier(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def read_postgres(job: Job, url: str, table: str) -> DataFrame:
    return job.spark.read.format("jdbc").options(**jdbc(url), dbtable=identifier(*table.split(".", 1))).load().cache()
