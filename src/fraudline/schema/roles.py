"""What a column can mean."""

from enum import StrEnum


class Role(StrEnum):
    LABEL = "label"
    TIME = "time"
    AMOUNT = "amount"
    CURRENCY = "currency"
    ID = "id"
    ENTITY = "entity"
    OUTCOME = "outcome"
    WEIGHT = "weight"
    NUMERIC = "numeric"
    CATEGORY = "category"
    IGNORED = "ignored"


class Tag(StrEnum):
    """A finer meaning within a role."""

    PAYER = "payer"  # entity
    COUNTRY = "country"  # category
    CHANNEL = "channel"  # category
    MERCHANT_TYPE = "merchant type"  # category
    MONEY = "money"  # numeric: a balance, limit or price, comparable with the amount
    DATE = "date"  # numeric: a moment other than the transaction's, such as a sign-up
    REPORT_TIME = "report time"  # ignored as an input: when the label became known
    BASELINE = "baseline"  # ignored as an input: the present system's score or verdict
