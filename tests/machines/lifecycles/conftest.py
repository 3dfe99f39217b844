import pytest


@pytest.fixture
def session(store):
    return store.create("session", "s", {"user": "ann", "budget": 1000})


@pytest.fixture
def create_candidate(store, session):
    """Return a function such as `create_candidate("c", "watchlist", fin_object="ACME")`."""

    def create_candidate(candidate_id, kind, **payload):
        data = {"kind": kind, "session": session.id, "payload": payload}
        return store.create("candidate", candidate_id, data)

    return create_candidate


@pytest.fixture
def judgment(store, create_candidate):
    """A monitored judgment on ACME, which holds above 110 and is invalid below 100."""
    create_candidate(
        "j",
        "judgment",
        fin_object="ACME",
        thesis="Margins recover",
        holds_while=[{"metric": "price", "above": 110}],
        invalid_if=[{"metric": "price", "below": 100}],
    ).send("confirmed").raise_if_rejected()
    return store.get("judgment/j")
