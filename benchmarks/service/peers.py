"""Servers to compare with. They hold no history, give no reasons, check no key and store nothing."""

from datetime import datetime

import lightgbm
import msgspec
import numpy as np
import pandas as pd
import polars as pl
from fastapi import FastAPI
from pydantic import BaseModel
from workload import FOLDER, PAST

CATEGORIES = ("merchant_category", "country", "channel")
NAMES = ["amount", "hour", "weekday", *CATEGORIES]
BOOSTER = FOLDER / "peer.txt"

past = pl.read_parquet(PAST)
codes = {name: {value: code for code, value in enumerate(past[name].unique().sort())} for name in CATEGORIES}


def train() -> None:
    time = pl.col("time").dt
    coded = (pl.col(name).replace_strict(codes[name]) for name in CATEGORIES)
    X = past.select("amount", time.hour().alias("hour"), time.weekday(), *coded).to_numpy()
    settings = {"objective": "binary", "num_leaves": 31, "lambda_l2": 10, "verbose": -1}
    data = lightgbm.Dataset(X, past["is_fraud"].to_numpy(), feature_name=NAMES)
    lightgbm.train(settings, data, num_boost_round=300).save_model(BOOSTER)


if not BOOSTER.exists():
    train()
booster = lightgbm.Booster(model_file=BOOSTER)


class Payment(BaseModel):
    transaction_id: str
    time: datetime
    card_id: str
    merchant_id: str
    device_id: str | None
    merchant_category: str
    country: str
    channel: str
    amount: float

    def features(self) -> list[float]:
        coded = (codes[name].get(getattr(self, name), -1) for name in CATEGORIES)
        return [self.amount, self.time.hour, self.time.isoweekday(), *coded]


class Answer(BaseModel):
    id: str
    score: float


usual = FastAPI()
tuned = FastAPI()


@usual.post("/v1/decisions")
def with_pandas(payment: Payment) -> Answer:
    frame = pd.DataFrame([payment.features()], columns=NAMES)
    return Answer(id=payment.transaction_id, score=booster.predict(frame)[0])


@tuned.post("/v1/decisions")
async def with_numpy(payment: Payment) -> Answer:
    row = np.array([payment.features()])
    return Answer(id=payment.transaction_id, score=booster.predict(row, num_threads=1)[0])


async def bare(_scope, receive, send) -> None:
    body = msgspec.json.encode({"id": msgspec.json.decode((await receive())["body"])["transaction_id"]})
    await send(
        {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(body))]}
    )
    await send({"type": "http.response.body", "body": body})
