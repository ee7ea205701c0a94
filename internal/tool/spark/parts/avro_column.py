from __future__ import annotations

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.avro.functions import from_avro
from pyspark.sql.types import StructField, StructType


def with_avro(rows: DataFrame, part: str, writer: str, columns: str, mode: str) -> DataFrame:
    """Add a struct of the declared columns, matched by name with the fields of a record's key or value."""
    name, wanted = part + "_fields", StructType.fromDDL(columns)
    assert isinstance(wanted, StructType)
    decoded = rows.withColumn(name, from_avro(F.col(part), writer, {"mode": mode}))
    if not isinstance(decoded.schema[name].dataType, StructType):
        decoded = decoded.withColumn(name, F.struct(F.col(name).alias(wanted[0].name)))
    return decoded.to(StructType([*rows.schema, StructField(name, wanted)]))
