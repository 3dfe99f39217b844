from typing import Annotated

import pytest
from pydantic import AliasChoices, Field, create_model

from phaseline.machines import Chart, Credential, Data, EventType, Rule, Update
from phaseline.persistence import Store


class Login(Data):
    pin: Annotated[str, Credential.YES] = ""
    cookie: Annotated[str, Credential.NO] = ""


NOTE = Chart(
    "note",
    ["OPEN"],
    [
        Rule("OPEN", "written", actions=lambda data, event: Update(**event.data)),
        Rule("OPEN", "logged_in"),
    ],
    events=[EventType("logged_in", Login)],
)


@pytest.fixture
def note():
    return Store().open(NOTE, "n")


@pytest.mark.parametrize(
    "text",
    [
        "sk-proj-abcdefghijHUNTER2klmnopqrst",
        "我的密钥是sk-abcdefghijHUNTER2klmnopqrst谢谢",
        "ghp_abcdefghijklmnopqrstuvwxyzHUNTER2",
        "AKIAHUNTER2AAAAAAAAA",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.HUNTER2",
        "Bearer abcdefHUNTER2ghijk",
        "Authorization: Basic HUNTER2==",
        "postgresql://app:HUNTER2@db/main",
        "redis://:p@ssHUNTER2@cache:6379",
        "https://example.com/quotes?symbol=A&api_key=HUNTER2&n=1",
        "https://example.com/?token=HUNTER2",
        "host=db password=HUNTER2",
        "my password is HUNTER2",
        "我的密码是HUNTER2，请登录",
        "DB_PASSWORD='a b HUNTER2'",
        """{'client_secret': 'HUNTER2'}""",
        "密码：HUNTER2",
        "密钥：HUNTER2",
        "GITHUB_TOKEN=HUNTER2",
        "token: madeUpHUNTER2",
        "Cookie: theme=dark; sessionid=HUNTER2",
        "I changed the password to HUNTER2 yesterday",
        "the password for my account is HUNTER2.",
        f"secret={'a' * 2000}HUNTER2",
        "-----BEGIN RSA PRIVATE KEY-----\nHUNTER2\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_well_known_shapes_are_removed_from_any_text(note, text):
    verdict = note.send("written", {"deep": [{"text": text}]})
    assert verdict.removed == ("deep.0.text",)
    assert "HUNTER2" not in repr([note.history(), note.data])


@pytest.mark.parametrize(
    "data",
    [
        {"password": "HUNTER2"},
        *(
            {key: "HUNTER2"}
            for key in (
                "db_password",
                "OPENAI_API_KEY",
                "X-Finnhub-Token",
                "webhookSecret",
                "登录密码",
                "password_confirmation",
            )
        ),
        {"headers": {"X-Api-Key": "HUNTER2"}},
        {"accessToken": {"value": "HUNTER2"}},
        {"headers": [{"name": "Authorization", "value": "HUNTER2"}]},
        {"ghp_abcdefghijklmnopqrstuvwxyzHUNTER2": 1},
    ],
)
@pytest.mark.parametrize("event", ["written", "misspelt"])
def test_values_under_credential_names_are_removed_from_any_event(note, event, data):
    assert note.send(event, data).removed
    assert "HUNTER2" not in repr([note.history(), note.data])


@pytest.mark.parametrize(
    "data",
    [
        {"tokens": 900, "idempotency_key": "k-1", "max_tokens": 5, "secretary": "Ms Wang"},
        {"text": "The risk-adjusted-return-of-the-portfolio is fine; I forgot my password."},
        {"text": "a bearer instrument, see https://example.com:8080/a?user=li@example.com"},
        {"text": "https://example.com:8080?user=li@example.com"},
        {"text": "Forgot password: need a reset"},
        {"text": "Reset password: urgent", "next_page_token": "abc123", "has_password": True},
        {"text": "my password is 8 characters and is refused"},
        {"text": "密码是8位的但登录不了", "order": "ASIA2027010712345678"},
        {"text": "sk-learn-compatible-estimators", "credential_name": "PRIMARY_KEY"},
    ],
)
def test_look_alikes_survive(note, data):
    assert note.send("written", data).removed == ()
    assert note.data == data


def test_a_declared_field_can_opt_in_or_out(note):
    entry = note.send("logged_in", {"pin": "1234", "cookie": "oatmeal"}).entry
    assert entry.data == {"pin": "[removed]", "cookie": "oatmeal"}


def test_event_names_ids_and_actors_carry_no_credential_either(note):
    secret = "ghp_abcdefghijklmnopqrstuvwxyzHUNTER2"
    note.send(secret, event_id=secret, actor=secret)
    assert note.send(secret, event_id=secret).duplicate
    assert "HUNTER2" not in repr(note.history())


def test_only_the_secret_token_is_removed(note):
    note.send(
        "written", {"text": "我的密码是HUNTER2但登录不了, my password is HUNTER2, please help"}
    )
    assert (
        note.data["text"] == "我的密码是[removed]但登录不了, my password is [removed], please help"
    )


type Pin = Annotated[str, Credential.YES]


@pytest.mark.parametrize(
    ("annotation", "field", "key"),
    [
        (Annotated[str, Credential.YES] | None, None, "code"),
        (Pin, "", "code"),
        (Pin | None, Field(None, validation_alias=AliasChoices("a", "cardCode")), "cardCode"),
        (Pin, Field("", alias="cardCode"), "code"),
    ],
)
def test_a_marked_field_is_removed_however_it_is_declared(annotation, field, key):
    model = create_model("Card", __base__=Data, code=(annotation, field))
    chart = Chart("card", ["A"], [Rule("A", "set")], events=[EventType("set", model)])
    assert Store().create(chart, "1").send("set", {key: "4711"}).entry.data == {key: "[removed]"}
