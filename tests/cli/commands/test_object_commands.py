import io
from pathlib import Path

import pytest
from support.delivery import place_order
from support.shop import SHOP

from phaseline.machines import Event
from phaseline.persistence import Store

pytestmark = pytest.mark.usefixtures("db")

CHARGE = "order/a#charge.1"


def list_ids(records):
    return [record["id"] for record in records]


def test_an_object_is_created_moved_and_shown_on_each_database(
    cli, export_and_run, url, monkeypatch
):
    monkeypatch.setenv("PHASELINE_DB", url)
    cli.check("create", "customer/c")
    cli.check("create", "order", "a", "customer=c")

    added = cli.check("send", "order/a", "added", "count=3", "note=007", "--json").json
    output = cli.check("send", "order/a", "placed").stdout
    snapshot = cli.check("show", "order/a", "--json").json

    assert added["accepted"] and snapshot["state"] == ["PLACED"]
    assert snapshot["data"] == {"customer": "c", "items": 4, "note": "007"}
    assert "OPEN → PLACED" in output and "\n  customer/c#2 ordered" in output
    assert list_ids(snapshot["effects"]) == [CHARGE] and "mailed" in snapshot["allowed"]
    assert list_ids(cli.check("list", "order", "--where", "customer=c", "--json").json) == ["a"]
    assert cli.check("list", "--json").json == {"order": 1, "customer": 1}
    assert cli.check("verify").stdout == "2 objects, 5 entries: no differences\n"
    assert "send: placed" in export_and_run("customer/c")


@pytest.mark.parametrize("note", ["a b=c, d", "李 明", "11:30", "", 'it\'s "so"', "[x] y", "a\nb"])
def test_a_value_is_stored_as_the_shell_gave_it(cli, shop, note):
    order = shop.create("order", "a")

    cli.check("send", "order/a", "added", f"note={note}", "count=2")

    assert (order.data.note, order.data.items) == (note, 6)


def test_data_can_come_from_standard_input(cli, shop, monkeypatch):
    typed = io.TextIOWrapper(io.BytesIO('\ufeff{"note": "水泵"}\r\n'.encode()))
    monkeypatch.setattr("sys.stdin", typed)

    cli.check("create", "order/a", "--data", "-")

    assert shop.get("order/a").data.note == "水泵"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["send", "order/a", "plased"], "unknown_event"),
        (["send", "order/a", "added", "count=many"], "invalid_data"),
        (["send", "order/a", "added", "count=0"], "error"),
        (["send", "order/a", "placed"], "guard_failed"),
        (["create", "order/a"], "wrong_state"),
        (["create", "order/b", "colour=red"], "invalid_data"),
    ],
)
def test_a_rejection_exits_with_1_and_is_all_that_is_stored(cli, shop, arguments, code):
    order = shop.create("order", "a")

    assert cli.check(*arguments, "--json", exit_code=1).json["code"] == code

    assert [entry.code for entry in shop.log()] == ["applied", code]
    assert shop.find("order") == [order]


def test_a_dry_run_and_a_repeat_store_nothing(cli, shop):
    shop.create("order", "a").send("mailed", event_id="m1")

    assert "mail.2" in cli.check("send", "order/a", "mailed", "--dry-run").stdout
    assert cli.check("send", "order/a", "mailed", "--event-id", "m1", "--json").json["duplicate"]

    assert len(shop.log()) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("show order/b", "there is no order/b"),
        ("show order", "chart/id"),
        ("show ordr/a", "Did you mean order?"),
        ("show order/a --db typo.db", "there is no database"),
        ("send order/a added three", "not KEY=VALUE"),
        ("send order/a added count=1 --data {}", "not both"),
        ("send order/a added --data=", "is empty"),
        ("list order --state OPN", "OPEN"),
        ("list order --where custmer=c", "Did you mean customer?"),
        ("list --state OPEN", "name the chart"),
        ("log order/b", "there is no order/b"),
        ("log order/a#99", "there is no order/a#99"),
        ("log --after order/a#99", "there is no entry"),
        ("log --since yesterday", "write a time"),
        ("log --scenario", "one REF"),
        ("log order/a --scenario --rejected", "no filter"),
        ("effects --status unknwn", "Did you mean unknown?"),
        ("resolve order/a success", "not an effect's id"),
        ("resolve order/a#mail.9 success", "there is no effect"),
        ("release order/a", "is not halted"),
        ("erase order/a", "--yes"),
        ("prune --older-than 0s", "--yes"),
        ("prune --older-than 90 --yes", "a number and a unit"),
        ("worker --handlers support.shop:ORDER", "must map effect names"),
        ("worker --poll 0s", "must be positive"),
    ],
)
def test_a_usage_error_is_explained_and_changes_nothing(cli, shop, arguments, message):
    shop.create("order", "a")

    assert message in cli.check(*arguments.split(), exit_code=2).stderr

    assert len(shop.log()) == 1 and not Path("typo.db").exists()


@pytest.mark.parametrize("command", [["list", "order"], ["log"], ["log", "-r"], ["effects"]])
def test_pages_join_up_to_the_whole(cli, shop, command):
    shop.send_many(Event(f"order/{n}", name) for n in range(600) for name in ("created", "mailed"))
    all_ids = list_ids(cli.check(*command, "--json").json)

    first = cli.check(*command, "--limit", "501")
    last_id = first.stderr.split()[-1].strip("'")

    assert len(set(all_ids)) == len(all_ids) >= 600 and last_id == all_ids[500]
    assert list_ids(cli.check(*command, "--after", last_id, "--json").json) == all_ids[501:]
    assert cli.check(*command, "--after", all_ids[-1], "--json").json == []
    assert cli.check(*command, "--limit", str(len(all_ids))).stderr == ""


def test_log_filters_by_what_is_related_source_time_and_rejection(cli, db, clock, advance_clock):
    with Store(db, charts=SHOP, clock=clock) as store:
        place_order(store, "a")
        advance_clock(days=1)
        store.create("order", "b", {"customer": "b"}).send("placed", actor="user")
        store.create("session", "s1", {"user": "u"})

    def list_entry_ids(*filters):
        return list_ids(cli.check("log", *filters, "--json").json)

    assert list_entry_ids("customer/a") == ["customer/a#1", "customer/a#2"]
    assert list_entry_ids("--related", "customer=b") == ["order/b#1", "order/b#2"]
    assert list_entry_ids("--rejected") == list_entry_ids("--source", "user") == ["order/b#2"]
    assert (
        list_entry_ids("--session", "s1")
        == list_entry_ids("--session", "session/s1")
        == ["session/s1#1"]
    )
    assert list_entry_ids("--since", "2027-01-02T08:00+08:00")[0] == "order/b#1"
    assert list_entry_ids("--until", "2027-01-02")[-1] == "customer/a#2"


def test_log_shows_what_caused_what(cli, shop):
    place_order(shop)

    assert "ordered  ← order/a#2 placed" in cli.check("log", "customer/a").stdout
    assert list_ids(cli.check("log", "customer/a#2", "--json").json) == [
        "order/a#2",
        "customer/a#2",
    ]
    *_, cause, caused = cli.check("log", "customer/a", "--causes").stdout.splitlines()
    assert "order/a#2 placed" in cause and caused.index("customer/a#2") > cause.index("order/a#2")


def test_the_trail_and_the_effects_can_be_read_without_their_charts(cli, shop, monkeypatch):
    place_order(shop)
    monkeypatch.delenv("PHASELINE_CHARTS")

    assert "OPEN → PLACED" in cli.check("log").stdout and CHARGE in cli.check("effects").stdout
    assert "--chart" in cli.check("show", "order/a", exit_code=2).stderr
    assert cli.check("list", "--json").json == {"customer": 1, "order": 1}
    assert "customer, order" in cli.check("list").stderr
    assert "--chart" in cli.check("verify", exit_code=1).stderr
    assert list_ids(cli.check("list", "support.shop:ORDER", "--json").json) == ["a"]


def test_stored_text_cannot_steer_the_terminal(cli, shop):
    shop.create("order", "a", {"note": "\x1b[2J[bold]\u202e"}).send("mailed")

    for command in (["show", "order/a"], ["log"], ["effects"]):
        output = cli.check(*command).stdout
        assert "[bold]" in output and not {"\x1b", "\u202e"} & set(output)


def test_a_namespace_sees_only_its_own_objects(cli, shop):
    cli.check("create", "order/a", "--namespace", "tenant")

    assert not shop.log() and cli.check("log", "--namespace", "tenant", "--json").json


def test_a_database_with_no_store_is_refused_and_left_empty(cli, url):
    for _ in range(2):
        assert "Check its name" in cli.check("verify", "--db", url, exit_code=2).stderr


def test_list_and_show_give_chinese_labels(cli):
    cli.check("create", "conversation/c")

    for command in (["list", "requirement"], ["show", "requirement/c.1"]):
        assert "未触发 (UNTRIGGERED)" in cli.check(*command, "--lang", "zh").stdout


def test_log_traces_an_effect_and_shows_event_ids(cli, shop):
    place_order(shop).send("misspelt", event_id="m-7")

    assert "OPEN → PLACED" in cli.check("log", CHARGE).stdout
    assert "id m-7" in cli.check("log", "order/a", "--rejected").stdout


def test_list_finds_old_objects_by_a_new_index(cli, tmp_path):
    source = "from phaseline.machines import Chart\nBOX = Chart('box', ['SHUT'], [], indexes={%s})"
    (tmp_path / "old_box.py").write_text(source % "")
    (tmp_path / "new_box.py").write_text(source % "'size': lambda box, _: box['size']")
    cli.check("create", "box/b", "size=big", "--chart", f"{tmp_path}/old_box.py:BOX")

    matches = cli.check("list", f"{tmp_path}/new_box.py:BOX", "--where", "size=big", "--json").json

    assert list_ids(matches) == ["b"]


def test_the_chart_option_takes_the_list_that_the_store_takes(cli, shop, monkeypatch):
    place_order(shop)
    monkeypatch.delenv("PHASELINE_CHARTS")

    assert "no differences" in cli.check("verify", "--chart", "support.shop:SHOP").stdout
