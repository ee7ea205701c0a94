from __future__ import annotations

import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F

from .folder import Json, Mistake, Outage
from .job import Job
from .postgres_client import identifier, jdbc
from .stream import Sink


class PostgresSink(Sink):
    """Executors fill a staging table. The driver then moves its rows and updates the marker, in one transaction."""

    keeps_marker = True

    def __init__(
        self, url: str, table: str, columns: list[tuple[str, str, str]], key: list[str], replace: bool, merge_schema: bool
    ) -> None:
        """Each of the columns is a name, the type that it is created with, and Spark's SQL for its value as text."""
        self.options, self.path, self.columns, self.key = jdbc(url), table.split(".", 1), columns, key
        self.replace, self.merge_schema, self.owner = replace, merge_schema, secrets.token_hex(13)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        jvm: Any = self.job.spark._jvm
        properties = jvm.java.util.Properties()
        properties.putAll(self.options)
        self.connection = jvm.org.postgresql.Driver().connect(self.options["url"], properties)
        try:
            self.connection.setAutoCommit(False)
            self.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            self.run("SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'")
            yield
            self.connection.commit()
        finally:
            self.connection.close()

    def run(self, statement: str, *values: str) -> Any:
        """Return the first value of the first row, or None; or, where no rows are returned, how many were changed."""
        prepared = self.connection.prepareStatement(statement)
        for place, value in enumerate(values, 1):
            prepared.setString(place, value)
        if not prepared.execute():
            return prepared.getLargeUpdateCount()
        rows = prepared.getResultSet()
        return rows.getString(1) if rows.next() else None

    def fence(self, job: Job, scratch: str) -> Json | None:
        self.job, name = job, self.path[-1]
        with self.transaction():
            home = "SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass(?)"
            schema = (
                self.path[0] if len(self.path) == 2 else self.run(home, identifier(name)) or self.run("SELECT current_schema()")
            )
            self.table, self.markers = identifier(schema, name), identifier(schema, "mbatch_markers")
            self.lock, self.row = f"mbatch/{schema}/{name}/{job.name}", (name, job.name)
            prefix = "mbatch_staged_" + hashlib.sha256(self.lock.encode()).hexdigest()[:16]
            self.staging = identifier(schema, f"{prefix}_{self.owner}"[:63])
            self.prepare_table()
            self.evict()
            claim = f"""INSERT INTO {self.markers} AS m (table_name, pipeline, owner, version) VALUES (?, ?, ?, 1)
                ON CONFLICT (table_name, pipeline) DO UPDATE SET owner = excluded.owner WHERE m.version = 1
                RETURNING json_build_object('query', query, 'epoch', epoch, 'attempt', attempt, 'offsets', offsets)"""
            marker = json.loads(self.run(claim, *self.row, self.owner) or "null")
            if not marker:
                raise Mistake(f"the marker in {self.markers} is of a newer version\nWrite the job again, with the newest mbatch.")
            staged = "SELECT string_agg(format('%I.%I', schemaname, tablename), ', ') FROM pg_tables"
            leftovers = self.run(staged + " WHERE schemaname = ? AND starts_with(tablename, ?)", schema, prefix)
        with self.transaction():
            self.evict()
            if leftovers:
                self.run(f"DROP TABLE IF EXISTS {leftovers}")
        self.attempt = marker["attempt"] or ""
        offsets = {table: position for table, position in (marker["offsets"] or {}).items() if not table.startswith("#note:")}
        return marker | {"offsets": offsets} if self.attempt else None

    def evict(self) -> None:
        """End the open transactions of earlier owners. One under another role stays, but cannot commit."""
        self.run(
            """SELECT count(pg_terminate_backend(pid)) FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32) | objid::bigint = hashtextextended(?, 0)
            AND datname = current_database() AND usename = session_user""",
            self.lock,
        )

    def prepare_table(self) -> None:
        """Create what is missing, and find the table's name and type for each column."""
        if not self.run("SELECT to_regclass(?)", self.markers):
            self.run(f"""CREATE TABLE {self.markers} (table_name text, pipeline text, version integer NOT NULL,
                owner text NOT NULL, query text, epoch bigint, attempt text, offsets jsonb, committed_at timestamptz,
                PRIMARY KEY (table_name, pipeline))""")
        if not self.run("SELECT to_regclass(?)", self.table):
            parts = [f"{identifier(name)} {kind}" for name, kind, _ in self.columns]
            key = f", PRIMARY KEY ({', '.join(map(identifier, self.key))})" if self.key else ""
            self.run(f"CREATE TABLE {self.table} ({', '.join(parts)}{key})")
            self.run(f"DELETE FROM {self.markers} WHERE table_name = ?", self.path[-1])
        catalog = "SELECT json_object_agg(attname, format_type(atttypid, -1)) FROM pg_attribute WHERE attrelid = to_regclass(?)"
        types = json.loads(self.run(catalog + " AND attnum > 0 AND NOT attisdropped", self.table))
        self.names, self.values = {}, {}
        for place, (name, kind, _) in enumerate(self.columns):
            found = name if name in types else next((other for other in types if other.lower() == name.lower()), name)
            if found not in types and (name in self.key or not self.merge_schema):
                raise Mistake(
                    f"{self.table} has no column `{name}`\nSet 'mergeSchema' = 'true' to have it added, unless it is a key."
                )
            if found not in types:
                self.run(f"ALTER TABLE {self.table} ADD COLUMN {identifier(name)} {kind}")
            self.names[name], self.values[name] = identifier(found), self.converted(f"s.c{place}", kind, types.get(found, kind))

    def converted(self, text: str, kind: str, target: str) -> str:
        if kind == "text" and target == "bytea":
            return f"convert_to({text}, 'UTF8')"
        if target in ("json", "jsonb") and kind not in ("text", "jsonb"):
            return f"to_jsonb({text}::{kind})"
        return f"{text}::{target if kind in ('text', 'text[]', 'jsonb') else kind}"

    def commit(self, rows: DataFrame, marker: Json) -> None:
        staged = [f"c{place} text{'[]' * kind.endswith('[]')}" for place, (_, kind, _) in enumerate(self.columns)]
        with self.transaction():
            self.run(f"CREATE UNLOGGED TABLE {self.staging} ({', '.join(staged)})")
        sent = Observation()
        texts = rows.selectExpr(*(f"{text} AS c{place}" for place, (_, _, text) in enumerate(self.columns)))
        writer = texts.observe(sent, F.count("*").alias("rows")).write.format("jdbc").mode("append")
        writer.options(**self.options, dbtable=self.staging, reWriteBatchedInserts="true").save()
        with self.transaction():
            self.run("SELECT pg_advisory_xact_lock_shared(hashtextextended(?, 0))", self.lock)
            update = f"""UPDATE {self.markers} SET query = ?, epoch = ?::bigint, attempt = ?, offsets = ?::jsonb,
                committed_at = clock_timestamp()
                WHERE table_name = ? AND pipeline = ? AND owner = ? AND coalesce(attempt, '') = ?"""
            new = marker["query"], str(marker["epoch"]), marker["attempt"], json.dumps(marker["offsets"])
            if self.run(update, *new, *self.row, self.owner, self.attempt) != 1:
                raise Outage(f"this query is fenced out of {self.table}\nAnother process of the same name has taken it over.")
            # A task that is tried again may stage its rows twice, and a restart of the server empties an unlogged table.
            if int(self.run(f"SELECT count(*) FROM {self.staging}")) != sent.get["rows"]:
                raise Outage(f"the rows that were staged for {self.table} are not those of the batch\nRun the job again.")
            self.move_rows()
            self.run(f"DROP TABLE {self.staging}")
        self.attempt = marker["attempt"]

    def move_rows(self) -> None:
        zone = self.job.settings["spark.sql.session.timeZone"]
        self.run("SELECT set_config('TimeZone', ?, true)", zone if "/" in zone else zone.translate(str.maketrans("+-", "-+")))
        if self.replace:
            same = " AND ".join(f"t.{self.names[name]} = {self.values[name]}" for name in self.key) or "false"
            self.run(f"DELETE FROM {self.table} t WHERE NOT EXISTS (SELECT FROM {self.staging} s WHERE {same})")
        updates = ", ".join(f"{column} = excluded.{column}" for name, column in self.names.items() if name not in self.key)
        action = f"UPDATE SET {updates}" if updates else "NOTHING"
        conflict = f"ON CONFLICT ({', '.join(self.names[name] for name in self.key)}) DO {action}"
        self.run(f"""INSERT INTO {self.table} ({", ".join(self.names.values())}) OVERRIDING SYSTEM VALUE
            SELECT {", ".join(self.values.values())} FROM {self.staging} s {conflict if self.key else ""}""")
