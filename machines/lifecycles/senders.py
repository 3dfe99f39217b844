"""The groups of actors that may send the lifecycle events. The first of each is the default."""

USER = ("user",)
HOST = ("system", "ai", "operator")
PARTICIPANTS = ("user", "human", *HOST)
CANCELLERS = ("user", "system", "operator")
MARKET = ("market", "system")
OPERATOR = ("operator",)
INTERNAL = ()  # only a cascade, timer or receipt
