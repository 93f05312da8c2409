"""Hand a Spark DataFrame over to `fraudline.cluster`, without importing Spark for any other table."""

import sys
from importlib import import_module
from types import ModuleType


def is_spark_frame(value: object) -> bool:
    sql = sys.modules.get("pyspark.sql")
    return sql is not None and isinstance(value, sql.DataFrame)


def cluster_api() -> ModuleType:
    # That package is built on this one, so it is looked up by name, and only once a Spark frame has come.
    return import_module("fraudline.cluster.api")
