"""The console's pages, one module for each part of it."""

from fraudline.service.console.pages import (
    access,
    audit,
    chargebacks,
    decision,
    entity,
    lists,
    models,
    overview,
    people,
    queue,
    rules,
)

PAGES = tuple(
    page
    for part in (access, overview, queue, decision, entity, rules, lists, models, chargebacks, people, audit)
    for page in part.site
)
