"""The actors that send events, and the trail source under which each is recorded."""

SOURCE_BY_ACTOR = frozendict(
    system="system", user="user", ai="system", human="user", operator="user", market="market"
)
ACTORS = tuple(SOURCE_BY_ACTOR)
SOURCES = tuple(dict.fromkeys(SOURCE_BY_ACTOR.values()))
