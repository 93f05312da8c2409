"""Models: their reports, the challenger, retraining, the review budget and the brake."""

from starlette.responses import HTMLResponse, Response

from fraudline.errors import InputError
from fraudline.service import brake, trials
from fraudline.service.console.people import Role
from fraudline.service.console.site import Site
from fraudline.service.console.visits import Visit
from fraudline.service.registry import store, switching

site = Site()

MODELS_SHOWN = 30
# A report is one file with its style inside. The sandbox keeps it from the console's cookies and runs no script.
REPORT_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)


@site.get("/models", Role.ANALYST)
def models(visit: Visit) -> Response:
    service = visit.service
    records = store.models(service.journal)
    return visit.page(
        "models.html",
        models=[
            record
            for place, record in enumerate(records)
            if place < MODELS_SHOWN or record.status != "stored"
        ],
        challenger=next((record for record in records if record.status == "shadow"), None),
        comparison=store.comparison(service.journal),
        can_roll_back=bool(store.earlier_ids(service.journal)),
        jobs=service.jobs.status(),
    )


@site.get("/models/report", Role.ANALYST)
def report(visit: Visit) -> Response:
    page = store.report(visit.service.journal, _model_id(visit))
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})


@site.post("/models/retrain", Role.ADMINISTRATOR)
def retrain(visit: Visit) -> Response:
    visit.service.jobs.retrain(visit.name)
    return visit.go_to("/models")


@site.post("/models/check", Role.ANALYST)
def check(visit: Visit) -> Response:
    visit.service.jobs.check()
    return visit.go_back()


@site.post("/models/activate", Role.ADMINISTRATOR)
def activate(visit: Visit) -> Response:
    model = _model_id(visit)
    switching.activate(visit.service, visit.name, model)
    return visit.go_to("/models", f"Model {model} is deciding.")


@site.post("/models/shadow", Role.ADMINISTRATOR)
def shadow(visit: Visit) -> Response:
    model = _model_id(visit) if visit.text("model") else None
    switching.set_shadow(visit.service, visit.name, model)
    return visit.go_to(
        "/models", f"Model {model} is the challenger." if model else "There is no challenger now."
    )


@site.post("/models/roll-back", Role.ADMINISTRATOR)
def roll_back(visit: Visit) -> Response:
    return visit.go_to(
        "/models", f"Model {switching.roll_back(visit.service, visit.name)} is deciding again."
    )


@site.get("/controls", Role.ANALYST)
def controls(visit: Visit) -> Response:
    policy = visit.service.model.detector.scorer.policy
    rate = _review_rate(visit) if visit.text("percent") else None
    try:
        preview = None if rate is None else trials.preview_review_rate(visit.service, rate)
    except InputError as error:
        return visit.go_to("/controls", str(error), is_fault=True)
    return visit.page(
        "controls.html", policy=policy, rate=policy.review_rate if rate is None else rate, preview=preview
    )


@site.post("/controls/review-rate", Role.ADMINISTRATOR)
def set_review_rate(visit: Visit) -> Response:
    rate = _review_rate(visit)
    trials.set_review_rate(visit.service, visit.name, rate)
    return visit.go_to("/controls", f"The review budget is now {100 * rate:g}% of transactions.")


@site.post("/controls/mode", Role.ADMINISTRATOR)
def set_mode(visit: Visit) -> Response:
    mode = brake.Mode(visit.choice("mode", brake.Mode))
    brake.set_mode(visit.service, visit.name, mode, visit.text("reason").strip())
    return visit.go_to("/controls", "The brake is off." if mode is brake.Mode.NORMAL else "The brake is on.")


def _review_rate(visit: Visit) -> float:
    return visit.number("percent", 0, 100) / 100


def _model_id(visit: Visit) -> str:
    store.check_stored(visit.service.journal, visit.text("model"))
    return visit.text("model")
