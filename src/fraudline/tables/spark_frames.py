"""Recognise a Spark DataFrame without importing Spark."""

import sys


def is_spark_frame(value: object) -> bool:
    sql = sys.modules.get("pyspark.sql")
    return sql is not None and isinstance(value, sql.DataFrame)
