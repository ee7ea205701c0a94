from __future__ import annotations

import os
import re

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql.types import StringType, StructField, StructType

from .folder import Mistake
from .job import Job


def location(path: str) -> str:
    """A local path stays local where Spark's default is HDFS."""
    return re.sub("^s3://", "s3a://", path) if "://" in path else "file://" + os.path.abspath(path)


def in_header_order(job: Job, url: str, schema: StructType, options: dict[str, str], optional: list[str]) -> StructType:
    """Spark fills columns by their place, so lay them out as the header does. It then holds each file to that header."""
    try:
        header = job.spark.read.options(**options).csv(url).columns
    except AnalysisException:  # no file yet
        return schema
    declared = {re.sub(r"[\W_]", "", field.name.lower()): field for field in schema}
    fields = [declared.pop(re.sub(r"[\W_]", "", name.lower()), StructField(name, StringType())) for name in header]
    if missing := [field.name for field in declared.values() if field.name not in optional]:
        raise Mistake(f"the header of {url} has {header}, and not {missing}\nSpark does not look for the separator: set 'sep'.")
    renamed = [StructField(name, field.dataType, metadata={"as": field.name}) for name, field in zip(header, fields)]
    return StructType(renamed + list(declared.values()))


def read_files(
    job: Job, table: str, format: str, path: str, columns: str, options: dict[str, str], static: bool = False
) -> DataFrame:
    url, schema = location(path), StructType.fromDDL(columns)
    assert isinstance(schema, StructType)
    if "basePath" in options:
        options = options | {"basePath": location(options["basePath"])}
    if format == "csv" and options.get("header") == "true":
        schema = in_header_order(job, url, schema, options, [options.get("columnNameOfCorruptRecord", "_corrupt_record")])
    if not static and os.path.isfile(path):
        url = f"{url[:-1]}[{url[-1]}]"  # a stream is a folder or a glob
    reader = job.spark.read if static else job.spark.readStream.option("mbatch.table", table)
    rows = reader.format(format).schema(schema).options(**options).load(url)
    names = {field.name: field.metadata["as"] for field in schema if field.metadata.get("as", field.name) != field.name}
    return rows.withColumnsRenamed(names) if names else rows
