import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from support.cli import write_file
from support.delivery import place_order
from support.shop import SHOP

from phaseline.persistence import Store

pytestmark = pytest.mark.usefixtures("db")

CHARGE = "order/a#charge.1"


def list_ids(records):
    return [record["id"] for record in records]


def test_an_unknown_effect_is_found_and_resolved_on_the_record(cli, shop):
    order = place_order(shop)
    shop.drain()
    assert "waits to be resolved (lost)" in cli.check("effects", "--status", "UNKNOWN").stdout

    cli.check("resolve", CHARGE, "success", "ticket=T-7", "--reason", "seen at the bank")

    receipt = order.history()[-2]
    assert "PAID" in order.state and receipt.data["result"] == {"ticket": "T-7"}
    assert (receipt.actor, receipt.reason) == ("operator", "seen at the bank")
    assert (
        cli.check("effects", "--json").json == [] and cli.check("effects", "--all", "--json").json
    )
    assert "settled already" in cli.check("resolve", CHARGE, "failure", exit_code=2).stderr


@pytest.mark.parametrize(("options", "state"), [([], "PLACED"), (["--final"], "OPEN")])
def test_a_failure_is_tried_again_unless_it_is_final(cli, shop, options, state):
    order = place_order(shop)
    shop.drain()

    cli.check("resolve", CHARGE, "failure", *options)

    assert state in order.state and bool(shop.effects(status="pending")) == (not options)


def test_a_halted_object_is_found_and_released(cli, shop):
    shop.create("order", "a").send("overfilled")
    shop.create("order", "b")
    assert list_ids(cli.check("list", "order", "--halted", "--json").json) == ["a"]
    assert "at most 100 items" in cli.check("show", "order/a").stdout

    cli.check("release", "order/a", "--reason", "looked at")

    assert shop.log("order/a")[-1].reason == "looked at" and shop.get("order/a").send("mailed")


@pytest.mark.parametrize("change", ["data = 'junk'", "data = replace(data, '0', '7')"])
def test_an_altered_row_fails_verify_until_it_is_restored(cli, shop, db, change):
    order = shop.create("order", "a")
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(f"update phaseline_objects set {change}")
    order.send("oops")
    assert "order/a" in cli.check("list", "order").stdout + cli.check("show", "order/a").stdout
    assert cli.check("verify", "--json", exit_code=1).json["differences"][0]["ref"] == "order/a"

    cli.check("release", "order/a", "--restore")

    assert (
        cli.check("verify", "--json").json["ok"] and order.send("mailed") and order.data.items == 0
    )


def test_verify_against_names_the_histories_that_a_change_would_alter(cli, shop):
    shop.create("order", "a").send("placed")
    place_order(shop, "b")
    Path("lax.py").write_text("from support.shop import *\nLAX = build_order_chart(guards=[])")

    output = cli.check("verify", "--against", "lax.py:LAX", exit_code=1).stdout

    assert "order/a#2: placed was rejected (guard_failed)" in output and "order/b" not in output


def test_erase_and_prune_remove_content_and_leave_a_store_that_verifies(cli, db, clock):
    clock.advance(timedelta(days=-3650))
    with Store(db, charts=SHOP, clock=clock) as store:
        store.create("order", "a", {"note": "private"})
        store.create("customer", "c", {"name": "private"}).send("left")

    assert cli.check("erase", "order/a", "--yes", "--json").json == {"erased": ["order/a"]}
    assert "customer/c" in cli.check("prune", "--older-than", "90d", "--dry-run").stdout
    assert "private" in cli.check("log").stdout
    assert cli.check("prune", "--older-than", "90d", "--yes", "--json").json["pruned"] == [
        "customer/c"
    ]

    assert "private" not in cli.check("log", "--causes").stdout
    assert (
        cli.check("verify", "--json").json["ok"] and "erased" in cli.check("show", "order/a").stdout
    )


def test_a_forms_new_field_is_a_difference_only_if_it_is_required(cli):
    def form(name, fields, required):
        field_specs = ", ".join(f"{field}: {{change: key}}" for field in fields)
        Path(name).write_text(
            f"name: f\nfields: {{{field_specs}}}\nrequired: [{', '.join(required)}]"
        )
        return name

    old = form("old.yaml", ["town"], ["town"])
    cli.check("create", "conversation/c", "--form", old)
    cli.check("send", "conversation/c", "user_spoke", "intent=true", "fields.town=X", "--form", old)

    cli.check("verify", "--against", form("may.yaml", ["town", "zip"], ["town"]))
    cli.check(
        "verify", "--against", form("must.yaml", ["town", "zip"], ["town", "zip"]), exit_code=1
    )


def test_a_worker_run_once_says_what_it_did_and_what_it_had_no_handler_for(cli, shop):
    Path("once.py").write_text("HANDLERS = {'charge': lambda effect: 1 / 0}")
    place_order(shop).send("mailed")

    result = cli.check("worker", "--handlers", "once.py:HANDLERS", "--once")

    assert (
        "called: 1 (0 failed, 1 UNKNOWN)" in result.stdout
        and "mail effects are waiting" in result.stderr
    )


def test_upgrade_brings_conversations_over_to_an_edited_form(cli, tmp_path):
    form = "{name: f, version: %d, fields: {a: {change: key}}, required: [a]}"
    for version in (1, 2):
        (tmp_path / f"{version}.yaml").write_text(form % version)
    cli.check("create", "conversation/c", "--form", str(tmp_path / "1.yaml"))
    newer = "--form", str(tmp_path / "2.yaml")

    assert cli.check("upgrade", exit_code=1).stdout.endswith("Upgraded 0 objects.\n")
    assert "inconclusive" in cli.check("verify", *newer, exit_code=1).stdout
    assert cli.check("upgrade", *newer).stdout == "Upgraded 2 objects.\n"
    assert "no differences" in cli.check("verify", *newer).stdout


def test_upgrade_fails_for_the_charts_that_it_was_not_given(cli, shop, monkeypatch):
    shop.create("customer", "c")
    monkeypatch.delenv("PHASELINE_CHARTS")

    assert "customer were left as they are" in cli.check("upgrade", exit_code=1).stdout


def test_a_worker_names_the_charts_that_it_was_not_given(cli, shop, monkeypatch):
    shop.create("customer", "c")
    monkeypatch.delenv("PHASELINE_CHARTS")

    assert "customer wait until it is given by --chart" in cli.check("worker", "--once").stderr


def test_upgrade_makes_an_older_definition_current_only_with_force(cli):
    source = "{name: f, fields: {a: {change: key}, %s}, required: [a]}"
    older = "--form", write_file("older.yaml", source % "")
    newer = "--form", write_file("newer.yaml", source % "b: {change: minor}")
    turn = "send", "conversation/c", "user_spoke", "intent=true"
    cli.check("create", "conversation/c", *older)
    cli.check("upgrade", *newer)
    cli.check("upgrade", *older, exit_code=1)
    assert "upgrade --force" in cli.check(*turn, *older, exit_code=2).stderr

    cli.check("upgrade", "--force", *older)

    cli.check(*turn, *older)
    cli.check(*turn, *newer, exit_code=2)
