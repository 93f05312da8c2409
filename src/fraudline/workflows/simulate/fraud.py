"""The fraud patterns. Each leaves some payments looking ordinary, so no model can be perfect."""

import numpy as np

from fraudline.workflows.simulate.episodes import Episodes
from fraudline.workflows.simulate.honest import SMALL_PRICES
from fraudline.workflows.simulate.world import DAY, MINUTE, RESALEABLE, SPAN, WEB, Payments, World


def stolen_card(world: World, rows: int) -> Payments:
    """A quick tour of shops, at home with the card or abroad with a copy of it."""
    sprees = Episodes(world, rows, 3, 7)
    card = sprees.cards()
    resaleable = world.merchants_in(("electronics", "gift_cards", "jewellery", "clothing"), rows)
    merchant = np.where(world.chance(0.75, rows), resaleable, world.merchants_in(("groceries", "fuel"), rows))
    paid = world.pay(
        card, sprees.times(card, 12 * MINUTE, any_hour=0.5), merchant, np.zeros(rows, dtype=bool)
    )
    paid.country = np.where(sprees.chance(0.5), sprees.each(world.any_country(sprees.count)), paid.country)
    paid.amount *= world.rng.lognormal(0.9, 0.4, rows)
    return paid


def card_testing(world: World, rows: int) -> Payments:
    """A script tries tiny payments, seconds apart, to learn which stolen numbers work."""
    runs = Episodes(world, rows, 4, 10)
    card = np.where(runs.chance(0.3), world.cards(rows), runs.cards())
    favoured = runs.each(world.merchants_in(("digital_goods", "charity", "transport"), runs.count))
    merchant = np.where(runs.chance(0.4), favoured, runs.each(world.usual_merchants(world.cards(runs.count))))
    paid = world.pay(card, runs.times(card, 12, any_hour=1.0), merchant, np.ones(rows, dtype=bool))
    own = paid.device.copy(), paid.channel.copy(), paid.country.copy()
    _from_thieves_device(paid, runs, abroad=0.6)
    # Some scripts run as malware on the cardholder's own device.
    infected = runs.chance(0.3)
    for column, usual in zip((paid.device, paid.channel, paid.country), own, strict=True):
        column[infected] = usual[infected]
    paid.amount = np.where(runs.chance(0.5), 1.0, world.rng.choice(SMALL_PRICES[:6], rows))
    return paid


def account_takeover(world: World, rows: int) -> Payments:
    """Someone signs in from another device and orders what can be sold on."""
    takeovers = Episodes(world, rows, 2, 4)
    card = takeovers.cards()
    paid = world.pay(
        card, takeovers.times(card, 40 * MINUTE, any_hour=0.7), world.merchants_in(RESALEABLE, rows)
    )
    _from_thieves_device(paid, takeovers, abroad=0.6)
    paid.amount *= world.rng.lognormal(1.0, 0.4, rows)
    return paid


def compromised_merchant(world: World, rows: int) -> Payments:
    """For a few weeks a small merchant's till runs padded charges that the cardholders never made."""
    breaches = Episodes(world, rows, 10, 24)
    small_merchants = np.flatnonzero(world.popularity <= np.median(world.popularity))
    merchant = breaches.each(world.rng.choice(small_merchants, breaches.count))
    card = world.cards(rows)
    day = breaches.times(card, 0.8 * DAY) // DAY
    paid = world.pay(card, day * DAY + world.usual_times(card) % DAY, merchant)
    paid.amount *= world.rng.lognormal(0.8, 0.3, rows)
    return paid


def fuel_skimming(world: World, rows: int, start: float) -> Payments:
    """Copied cards, used once each near home, just under a pump's limit. Unlike any other pattern."""
    card = world.cards(rows)
    time = start + world.usual_times(card) % (SPAN - start)
    paid = world.pay(card, time, world.merchants_in(("fuel",), rows))
    paid.amount = world.rng.uniform(72, 75, rows)
    return paid


def _from_thieves_device(paid: Payments, episodes: Episodes, abroad: float) -> None:
    """Thieves use some of their devices again, on other cards."""
    world, count = episodes.world, episodes.count
    paid.channel[:] = WEB
    paid.device = episodes.each(world.rng.choice(world.new_devices(2 * count), count))
    elsewhere = episodes.each(world.any_country(count))
    paid.country = np.where(episodes.chance(abroad), elsewhere, world.home[paid.card])
