"""Write Parquet with Spark, DuckDB and pyarrow, wait for mbatch to copy it, and compare the copies in all three."""

import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

ROWS = 6000
COLUMNS = {
    "b": "id % 3 = 0",
    "i8": "tinyint(id % 256 - 128)",
    "i16": "smallint(id * 5 - 15000)",
    "i32": "hash(id)",
    "i64": "xxhash64(id)",
    "f": "float(id / 4 - 9)",
    "d": "if(id = 10, double('NaN'), id % 50 / 7)",
    "d9": "cast(id / 8 - 99 AS DECIMAL(9, 3))",
    "d18": "cast(hash(id) AS DECIMAL(18, 2))",
    "d25": "cast(xxhash64(id) AS DECIMAL(25, 5))",
    "d38": "cast(concat(xxhash64(id), '123456789.5') AS DECIMAL(38, 10))",
    "s": "repeat('é', int(id % 50))",
    "digests": "sha2(string(id), 512) || md5(string(id))",
    "bin": "unhex(md5(string(id)))",
    "day": "date_add(DATE'1960-01-01', int(id * 9))",
    "ts": "timestamp_micros(id * 999999999999 - 1000000000000000)",
    "ntz": "cast(timestamp_millis(id * 777777) AS TIMESTAMP_NTZ)",
    "ym": "make_ym_interval(0, int(id - 50))",
    "dt": "INTERVAL '1' HOUR * int(id)",
    "l": "slice(array(id, NULL, 3), 1, int(id % 4))",
    "m": "if(id % 3 = 0, map(), map('a', array(named_struct('x', id, 'y', array('', NULL)), NULL), 'b', NULL))",
    "st": "named_struct('ll', slice(array(array(1), array(), NULL), 1, int(id % 4)), 'o', named_struct('n', nullif(id % 2, 0)))",
    "nothing": "string(NULL)",
}
KEYS = ["a/b", "..", "x=1%2F é:*?", "tab\t'\"#[]{}^\\", "+ "]


def write_with_spark(spark: SparkSession, root: Path) -> None:
    columns = [f"if(id % 23 = {i}, NULL, {sql}) AS {name}" for i, (name, sql) in enumerate(COLUMNS.items())]
    rows = spark.range(ROWS, numPartitions=1).selectExpr("id", *columns).cache()
    rows.write.parquet(str(root / "spark"))
    version2 = {"parquet.writer.version": "v2", "parquet.enable.dictionary": "false", "parquet.page.size": "4096"}
    rows.write.options(**version2).parquet(str(root / "spark_v2"), compression="gzip")
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", "true")
    rows.write.parquet(str(root / "spark_legacy"), compression="lz4")
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", "false")
    keyed = spark.createDataFrame(list(enumerate([*KEYS, None])), "id BIGINT, k STRING")
    keyed.write.partitionBy("k").parquet(str(root / "partitioned"))


def write_with_others(root: Path) -> None:
    def place(name: str) -> Path:
        (root / name).mkdir()
        return root / name / "data.parquet"

    table = read(root / "spark").replace_schema_metadata(None)
    pq.write_table(table, place("arrow"), compression="brotli", row_group_size=2500)
    encodings = {"i64": "DELTA_BINARY_PACKED", "s": "DELTA_BYTE_ARRAY", "bin": "DELTA_LENGTH_BYTE_ARRAY"}
    encodings |= {"d": "BYTE_STREAM_SPLIT", "i32": "BYTE_STREAM_SPLIT", "d38": "BYTE_STREAM_SPLIT", "b": "RLE"}
    version2 = {"data_page_version": "2.0", "data_page_size": 2000, "use_dictionary": False}
    pq.write_table(table, place("arrow_v2"), compression="lz4", column_encoding=encodings, **version2)
    odd = {
        "id": pa.array([0, 1], pa.uint32()),
        "u64": pa.array([2**64 - 1, None], pa.uint64()),
        "half": pa.array([-6e-8, 1.5], pa.float32()).cast(pa.float16()),
        "nanos": pa.array([-1000, 5000], pa.timestamp("ns")),
        "millis": pa.array([-1, 5], pa.timestamp("ms", "UTC")),
        "fixed": pa.array([b"abc", None], pa.binary(3)),
        "tiny": pa.array([Decimal("-0.1"), None], pa.decimal128(1, 1)),
    }
    pq.write_table(pa.table(odd), place("arrow_odd"))
    for version in ("v1", "v2"):
        options = f"COMPRESSION zstd, PARQUET_VERSION {version}"
        duckdb.from_arrow(table).query("t", f"COPY t TO '{place('duck_' + version)}' ({options})")


def read(folder: Path) -> pa.Table:
    return pq.read_table(folder, coerce_int96_timestamp_unit="us").sort_by("id")


def compare_in_arrow(original: Path, copy: Path) -> None:
    want, got = read(original), read(copy)
    assert got.column_names == want.column_names, copy
    for name in want.column_names:
        assert repr(got[name].to_pylist()) == repr(want[name].cast(got[name].type).to_pylist()), (copy, name)


def check_statistics(file: Path) -> None:
    parquet = pq.ParquetFile(file, page_checksum_verification=True)
    for group in range(parquet.num_row_groups):
        rows = parquet.read_row_group(group)
        for chunk in map(parquet.metadata.row_group(group).column, range(parquet.metadata.num_columns)):
            name, stats = chunk.path_in_schema, chunk.statistics
            if name not in rows.column_names:
                continue
            assert stats.null_count == rows[name].null_count, name
            bounds = pc.min_max(rows[name]).as_py()
            if name in ("d", "nothing"):
                assert not stats.has_min_max, name
            elif name in ("s", "digests"):
                assert stats.min <= bounds["min"] and bounds["max"] < stats.max and len(stats.max.encode()) <= 64, name
            else:
                assert (stats.min, stats.max) == (bounds["min"], bounds["max"]), name


def compare_in_duckdb(original: Path, copy: Path) -> None:
    def rows(folder: Path) -> list[tuple[object, ...]]:
        return duckdb.execute(f"SELECT COLUMNS(* EXCLUDE ts)::VARCHAR FROM '{folder}/**/*.parquet' ORDER BY 1").fetchall()

    assert rows(original) == rows(copy), copy


def compare_in_spark(spark: SparkSession, original: Path, copy: Path, condition: str = "true") -> None:
    want, got = (spark.read.parquet(str(folder)).where(condition) for folder in (original, copy))
    assert got.schema.simpleString() == want.schema.simpleString(), (got.schema, want.schema)
    rows = sorted(want.selectExpr("string(struct(*))").collect())
    assert rows and sorted(got.selectExpr("string(struct(*))").collect()) == rows, (copy, condition)


def main(originals: Path, copies: Path) -> None:
    builder = SparkSession.builder.master("local[1]")
    for key, value in {
        "ui.enabled": "false",
        "ui.showConsoleProgress": "false",
        "log.level": "OFF",
        "driver.host": "127.0.0.1",
        "driver.bindAddress": "127.0.0.1",
        "sql.session.timeZone": "UTC",
    }.items():
        builder = builder.config("spark." + key, value)
    spark = builder.getOrCreate()
    write_with_spark(spark, originals)
    write_with_others(originals)
    print("written", flush=True)
    sys.stdin.read()

    for original in originals.iterdir():
        if original.name.startswith("duck"):  # both hold the same rows, and pyarrow cannot read the second
            compare_in_arrow(originals / "duck_v1", copies / original.name)
        elif original.name.startswith("arrow"):
            compare_in_arrow(original, copies / original.name)
        else:
            compare_in_spark(spark, original, copies / original.name)
    pushed_down = "s = 'éé' OR d38 < -9e27 OR d > 1e9 OR digests > 'ffe' OR day = DATE'1960-01-10'"
    compare_in_spark(spark, originals / "spark", copies / "spark", pushed_down)
    for name in ("spark", "spark_v2", "spark_legacy"):
        compare_in_duckdb(originals / "spark", copies / name)
        check_statistics(next((copies / name).glob("*.parquet")))
    compare_in_arrow(originals / "spark", copies / "spark")
    folders = [sorted(path.name for path in (root / "partitioned").glob("k=*")) for root in (originals, copies)]
    assert folders[0] == folders[1], folders


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
