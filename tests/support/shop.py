"""Order and customer charts with timers, effects, cascades, queries and an invariant."""

from contextlib import suppress
from datetime import timedelta
from random import Random

from phaseline.machines import (
    BadInput,
    Chart,
    Data,
    EffectType,
    Emit,
    Event,
    EventType,
    NotFound,
    Receipt,
    Rule,
    Send,
    State,
    Timer,
    Update,
)


class Order(Data):
    customer: str = "c"
    items: int = 0
    note: str = ""


class Added(Data):
    count: int = 1
    note: str = ""


def is_customer_allowed(order, event):
    """A barred customer cannot order."""
    customer = event.get(f"customer/{order.customer}")
    return customer is not None and "BARRED" not in customer.state


def is_below_order_limit(order, event):
    """A customer has at most two PLACED orders."""
    return len(event.find("order", "PLACED", customer=order.customer)) < 2


def is_within_item_limit(order, event):
    """An order has at most 100 items."""
    return order.items <= 100


def add_items(order, event):
    return Update(items=order.items + 12 // event.data.count, note=event.data.note)


def exceed_item_limit(order, event):
    return Update(items=1000)


def request_charge(order, event):
    yield Emit("charge", {"items": order.items})
    yield Send(f"customer/{order.customer}", "ordered", optional=True)


def send_mail(order, event):
    return Emit("mail", {"note": order.note})


def build_order_chart(*, expires_after=timedelta(days=1), guards=None, data=Order, **options):
    guards = [is_customer_allowed, is_below_order_limit] if guards is None else guards
    return Chart(
        "order",
        [
            State("OPEN", timers=[Timer("expired", expires_after)]),
            "PLACED",
            State("PAID", final=True),
            State("GONE", final=True),
        ],
        [
            Rule("OPEN", "added", actions=add_items),
            Rule("OPEN", "overfilled", actions=exceed_item_limit),
            Rule("*", "mailed", actions=send_mail),
            Rule("OPEN", "placed", "PLACED", guard=guards, actions=request_charge),
            Rule("OPEN", "expired", "GONE"),
            Rule("PLACED", "paid", "PAID"),
            Rule("PLACED", "declined", "OPEN"),
        ],
        data=data,
        events=[EventType("added", Added)],
        effects=[
            EffectType("charge", on_success="paid", on_failure="declined", strict=True, retries=1)
        ],
        invariants=[is_within_item_limit],
        indexes={"customer": lambda order, state: order.customer},
        related=["customer"],
        **options,
    )


def count_order(customer, event):
    return Update(orders=customer.get("orders", 0) + 1)


ORDER = build_order_chart()
CUSTOMER = Chart(
    "customer",
    ["WELCOME", "BARRED", State("LEFT", final=True)],
    [
        Rule("WELCOME", "ordered", actions=count_order),
        Rule("WELCOME", "barred", "BARRED"),
        Rule("BARRED", "pardoned", "WELCOME"),
        Rule("*", "left", "LEFT"),
    ],
    related=["customer"],
)
SHOP = [ORDER, CUSTOMER]


def run_random_history(store, advance_clock, seed, with_erasure=False):
    """Apply 120 seeded rounds of valid and invalid events, drains and operator actions."""
    random = Random(seed)
    refs = [f"order/{n}" for n in range(6)]
    receipts = [Receipt.success(), Receipt.failure("no"), Receipt.unknown("lost")]
    for n in range(120):
        ref, customer = random.choice(refs), f"customer/{random.choice('cd')}"
        events = [
            Event(customer, random.choice(["created", "created", "barred", "pardoned"])),
            Event(ref, "created", {"customer": random.choice("cd")}),
            Event(ref, "added", {"count": random.choice([0, 1, 2, "x", float("nan")])}),
            Event(ref, random.choice(["placed", "placed", "mailed", "overfilled", "paid", "oops"])),
            Event(ref, random.choice(["mailed", "placed"]), event_id=f"e{n % 3}"),
        ]
        store.send_many(random.sample(events, 2))
        probability = random.random()
        with suppress(BadInput, NotFound):
            if probability < 0.2:
                store.drain()
            elif probability < 0.3:
                advance_clock(hours=random.choice([1, 9]))
                refs[random.randrange(6)] = f"order/n{n}"
            elif probability < 0.5:
                store.release(ref)
            elif probability < 0.6:
                for effect in store.effects(status="unknown", limit=1):
                    store.resolve(effect.id, random.choice(receipts))
            elif probability < 0.63 and with_erasure:
                store.erase(random.choice([ref, ref, customer]))
