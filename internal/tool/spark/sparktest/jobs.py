"""Runs exported jobs one after another in one JVM. Each line of input names a job, and each line of output is its outcome."""

import contextlib
import io
import json
import os
import runpy
import sys
import traceback

from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[1]").config(map=json.loads(sys.argv[1])).getOrCreate()
defaults = spark.conf.getAll
for line in sys.stdin:
    request, printed, failure = json.loads(line), io.StringIO(), ""
    os.chdir(request["Folder"])
    os.environ.update(request["Environment"] or {})
    try:
        with contextlib.redirect_stdout(printed):
            runpy.run_path(request["File"], run_name="__main__")
    except Exception:
        failure = traceback.format_exc()
    for name in spark.conf.getAll.keys() - defaults.keys():
        spark.conf.unset(name)
    spark.catalog.clearCache()
    print(json.dumps({"Printed": printed.getvalue(), "Failure": failure}), flush=True)
