"""Legitimate payments, among them the kinds that look like fraud."""

import numpy as np

from fraudline.workflows.simulate.episodes import Episodes
from fraudline.workflows.simulate.world import IN_STORE, MINUTE, RESALEABLE, Payments, World

SMALL_PRICES = (0.5, 0.99, 1.0, 1.49, 1.99, 2.0, 2.99, 4.99)


def everyday(world: World, rows: int) -> Payments:
    """Habit, with trips abroad, new phones, borrowed computers and VPNs."""
    card = world.cards(rows)
    paid = world.pay(card, world.usual_times(card), world.usual_merchants(card))
    online = paid.channel != IN_STORE
    borrowed = online & world.chance(0.03, rows)
    paid.device[borrowed] = world.new_devices(int(borrowed.sum()))
    through_vpn = online & world.chance(0.015, rows)
    paid.country[through_vpn] = world.any_country(int(through_vpn.sum()))
    return paid


def big_purchase(world: World, rows: int) -> Payments:
    """A treat or two of the kind that thieves buy."""
    trips = Episodes(world, rows, 1, 2)
    card = trips.cards()
    paid = world.pay(card, trips.times(card, 45 * MINUTE), world.merchants_in(RESALEABLE, rows))
    paid.amount *= world.rng.lognormal(0.8, 0.5, rows)
    return paid


def small_burst(world: World, rows: int) -> Payments:
    """In-app purchases and fares, minutes apart."""
    bursts = Episodes(world, rows, 2, 6)
    card = bursts.cards()
    merchant = bursts.each(world.merchants_in(("digital_goods", "transport"), bursts.count))
    paid = world.pay(card, bursts.times(card, 5 * MINUTE, any_hour=0.1), merchant, np.ones(rows, dtype=bool))
    first_row = np.searchsorted(bursts.episode, bursts.episode)
    new_device = bursts.each(world.new_devices(bursts.count))
    paid.channel = paid.channel[first_row]
    paid.device = np.where(bursts.chance(0.08), new_device, paid.device[first_row])
    paid.amount = world.rng.choice(SMALL_PRICES, rows)
    return paid
