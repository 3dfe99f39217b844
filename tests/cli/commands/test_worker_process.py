import json
import os
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path
from threading import Timer

import pytest
from support.cli import COMMAND
from support.delivery import TIMEOUT_SECONDS, get_effect_statuses, place_order
from support.shop import SHOP

from phaseline.machines import Event
from phaseline.persistence import Store

HANDLERS = """
import os, sys
from phaseline.machines import Receipt

def charge(effect):
    os.write(1, b'{"message": "charging"}\\n')
    os.read(0, 1)
    return Receipt.success()

async def mail(effect):
    with open("mailed", "a") as file:
        print(effect.id, file=file)
    return Receipt.success()

HANDLERS = {"charge": charge, "mail": mail}
"""


class Process(subprocess.Popen):
    def wait_for_message(self, message):
        assert any(message in json.loads(line)["message"] for line in self.stdout), message


@pytest.fixture
def start_worker(url, tmp_path):
    """Starts `phaseline worker`, whose charges last until a byte comes on standard input."""
    (tmp_path / "app.py").write_text(HANDLERS)
    command = [*COMMAND, "worker", "--handlers", "app:HANDLERS"]
    command += ["--db", url, "--json", "--poll", "10ms"]
    command += ["--chart", "support.shop:ORDER", "--chart", "support.shop:CUSTOMER"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with ExitStack() as stack:

        def start_worker():
            pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
            worker = stack.enter_context(Process(command, cwd=tmp_path, env=environment, **pipes))
            watchdog = Timer(3 * TIMEOUT_SECONDS, worker.kill)
            watchdog.start()
            stack.callback(watchdog.cancel)
            stack.callback(worker.kill)
            return worker

        yield start_worker


@pytest.fixture
def shop(url):
    with Store(url, charts=SHOP) as store:
        yield store


def test_sigterm_lets_the_running_handler_finish_and_starts_no_other(start_worker, shop):
    order = place_order(shop)
    worker = start_worker()
    worker.wait_for_message("charging")

    worker.terminate()
    worker.wait_for_message("stopping")
    place_order(shop, "b")
    worker.communicate(b"x")

    assert worker.returncode == 0 and "PAID" in order.state
    assert get_effect_statuses(shop) == ["succeeded", "pending"]


def test_a_second_ctrl_c_leaves_the_running_effect_unknown(start_worker, shop):
    place_order(shop)
    worker = start_worker()
    worker.wait_for_message("charging")

    worker.send_signal(signal.SIGINT)
    worker.wait_for_message("stopping")
    worker.send_signal(signal.SIGINT)

    assert worker.wait(TIMEOUT_SECONDS) == 0 and get_effect_statuses(shop) == ["unknown"]


def test_two_workers_deliver_each_effect_once_and_in_order(start_worker, shop, tmp_path):
    workers = start_worker(), start_worker()
    for worker in workers:
        worker.wait_for_message("started")

    shop.send_many(Event(f"order/{n}", e) for n in range(20) for e in ["created", *["mailed"] * 5])
    while shop.effects(status=("pending", "delivering"), limit=1):
        with pytest.raises(subprocess.TimeoutExpired):
            workers[0].wait(0.05)
    for worker in workers:
        worker.terminate()

    assert [worker.wait(TIMEOUT_SECONDS) for worker in workers] == [0, 0]
    mailed = (tmp_path / "mailed").read_text().split()
    assert sorted(mailed, key=lambda id: id.partition("#")[0]) == sorted(
        e.id for e in shop.effects()
    )
    assert shop.verify()
