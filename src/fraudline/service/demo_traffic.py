"""A stand-in for a payment system: it sends simulated payments, and each chargeback once it is reported."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

import polars as pl
from msgspec import json

from fraudline.service.transactions import Row

NOT_YET_KNOWN = ("is_fraud", "reported_at")


def send_traffic(url: str, key: str, payments: pl.DataFrame, rate: float) -> Iterator[tuple[Row, Any]]:
    """Each payment with its decision, until they run out or the service stops."""
    reports = deque(payments.drop_nulls("reported_at").sort("reported_at").iter_rows(named=True))
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:

        def post(path: str, body: Any) -> Any:
            connection.request("POST", path, json.encode(body), headers)
            response = connection.getresponse()
            if response.status != 200:
                raise HTTPException(response.read())
            return json.decode(response.read())

        started = time.monotonic()
        for sent, payment in enumerate(payments.iter_rows(named=True)):
            time.sleep(max(started + sent / rate - time.monotonic(), 0))
            try:
                while reports and reports[0]["reported_at"] < payment["time"]:
                    post("/v1/labels", [{"id": reports.popleft()["transaction_id"], "fraud": True}])
                known = {name: value for name, value in payment.items() if name not in NOT_YET_KNOWN}
                yield payment, post("/v1/decisions", known)
            except ConnectionError:
                return
