"""An assessment in words, headline figures and tables, for the page and the terminal alike."""

from fraudline.evaluation.assessment import Assessment, Performance
from fraudline.evaluation.findings import Cell, Headline, Table
from fraudline.evaluation.money import DECLINE, REVIEW

FEW_FRAUDS = 30
MOST_CURRENCIES = 3
WHOLE = "z,.0f"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def percent(share: float) -> str:
    """Enough digits that a rare event does not round to 0%."""
    return (
        f"{share:.0%}" if share >= 0.1 or share == 0 else f"{share:.1%}" if share >= 0.001 else f"{share:.3%}"
    )


def saved_label(assessment: Assessment, currency: str) -> str:
    return ("Money saved" if assessment.has_amount else "Fees saved") + (
        f" in {currency}" if currency else ""
    )


def main_currencies(assessment: Assessment) -> list[str]:
    """The commonest few. The money table has them all."""
    return list(assessment.ledgers)[:MOST_CURRENCIES]


def contenders(assessment: Assessment) -> dict[str, Performance]:
    present = {"Present system": assessment.baseline} if assessment.baseline else {}
    return {"This detector": assessment.detector, **present}


def outcome_in_words(assessment: Assessment) -> str:
    actions, confusion = assessment.actions, assessment.detector.confusion
    standing_for = f", standing for {actions.sum():,.0f}" if assessment.weighted else ""
    return (
        f"The detector was tested on {counted(assessment.rows, 'transaction')} that it had not learned from"
        f"{standing_for}. It would have declined {actions[DECLINE].sum():,.0f} and sent "
        f"{actions[REVIEW].sum():,.0f} to review, catching {confusion.true_positives:,.0f} of the "
        f"{actions[:, 1].sum():,.0f} frauds."
    )


def headlines(assessment: Assessment) -> list[Headline]:
    confusion, actions = assessment.detector.confusion, assessment.actions
    caught, alerts = confusion.true_positives, confusion.true_positives + confusion.false_positives
    legitimate, frauds = actions.sum(axis=0)
    currency, ledger = next(iter(assessment.ledgers.items()))
    others = len(assessment.ledgers) - 1
    return [
        Headline("Frauds caught", caught / frauds, ".0%", f"{caught:,.0f} of {frauds:,.0f}"),
        Headline(
            saved_label(assessment, currency),
            assessment.detector.saved[currency].value,
            WHOLE,
            f"of {ledger.at_risk:,.0f} at risk, after costs" + ("; other currencies below" if others else ""),
        ),
        Headline(
            "Alerts that were fraud",
            caught / alerts if alerts else None,
            ".0%",
            f"{caught:,.0f} of {alerts:,.0f}",
        ),
        Headline("Wrongly declined", actions[DECLINE, 0], WHOLE, f"of {legitimate:,.0f} legitimate"),
    ]


def cautions(assessment: Assessment) -> list[str]:
    """What a reader must know before trusting the headline figures."""
    found = []
    if assessment.frauds < FEW_FRAUDS:
        found.append(f"The test rows hold only {assessment.frauds} frauds, so every figure here is rough.")
    if assessment.detector.ranking["roc_auc"].low <= 0.5:
        found.append("On these rows the score cannot be told apart from guessing.")
    if assessment.baseline and assessment.baseline.ranking["roc_auc"].high < 0.5:
        found.append("The present system ranks worse than guessing. Check that a higher value means riskier.")
    if not assessment.has_amount:
        found.append("There is no amount column, so savings count only the fee on each fraud.")
    if len(assessment.ledgers) > 1:
        found.append("Currencies are never added. Costs are taken in each currency's own units.")
    return found


def comparison_table(assessment: Assessment) -> Table:
    systems = contenders(assessment) | {"Flag nothing": assessment.flag_nothing}
    measures = {
        "average_precision": ("Average precision", ".3f"),
        "roc_auc": ("ROC AUC", ".3f"),
        "recall_at_1pct_fpr": ("Recall at 1% false positives", ".1%"),
        "precision_in_budget": (f"Precision in the top {100 * assessment.review_rate:g}%", ".1%"),
    }
    formats = dict(measures.values())
    rows: list[list[Cell]] = [
        [label, *(system.ranking[name] for system in systems.values())]
        for name, (label, _) in measures.items()
    ]
    for currency in main_currencies(assessment):
        label = saved_label(assessment, currency)
        formats[label] = WHOLE
        rows.append([label, *(system.saved[currency] for system in systems.values())])
    caption = "Ranges are 95% bootstrap intervals."
    if assessment.baseline:
        caption += (
            " The present system's flags count as reviews. Where it gives a score, it flags as many "
            "transactions as this detector did, and at least the review budget."
        )
    return Table(["", *systems], rows, formats, "Against the alternatives", caption)


def actions_table(assessment: Assessment) -> Table:
    total = assessment.actions.sum()
    rows = [
        [name, fraud, legitimate, (fraud + legitimate) / total]
        for name, (legitimate, fraud) in zip(
            ("Approved", "Sent to review", "Declined"), assessment.actions, strict=True
        )
    ]
    formats = {"Fraud": WHOLE, "Legitimate": WHOLE, "Share of all": ".2%"}
    return Table(["", *formats], rows, formats, "What happened to each transaction")


def money_table(assessment: Assessment) -> Table:
    costs, baseline = assessment.costs, assessment.baseline
    headings = ["Fraud at risk", "Fraud stopped", "Cost of reviews", "Cost of wrong declines", "Saved"]
    if baseline:
        headings.append("Present system saved")
    rows: list[list[Cell]] = [
        [
            currency or "This detector",
            *(ledger.at_risk, ledger.stopped, ledger.review_cost, ledger.wrong_decline_cost),
            *(performance.saved[currency] for performance in contenders(assessment).values()),
        ]
        for currency, ledger in assessment.ledgers.items()
    ]
    amount = "its amount plus " if assessment.has_amount else ""
    margin = f" plus {100 * costs.lost_margin:g}% of the amount" if assessment.has_amount else ""
    caption = (
        f"A missed fraud costs {amount}a fee of {costs.fraud_fee:g}. "
        f"A review costs {costs.review:g}, and is taken to reach the right answer. "
        f"A wrong decline costs {costs.wrong_decline:g}{margin}. Set your own costs in the config file."
    )
    return Table(["", *headings], rows, dict.fromkeys(headings, WHOLE), "How the saving adds up", caption)
