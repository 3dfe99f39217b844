import shutil
from pathlib import Path

import pytest
from support.pictures import make_function
from support.player import DESKTOP
lazy from playwright.sync_api import sync_playwright

from phaseline.cli.main import main
from phaseline.machines import Chart, Region, Rule, State

SPECIAL_TEXTS = {
    "quotes": "say \"hi\" 'there'",
    "backslashes": "C:\\new\\Node\\",
    "syntax": "a:b --> c; {d} %% e",
    "tags": "<b>x</b> &lt; </script><img src=x>",
    "markdown": "*a* _b_ `c` | [d](e) #1; $$f$$",
    "underscores": "_idle __init__ **x** end_",
    "keywords": "direction LR end note",
    "controls": "nul\x00 bell\x07 \x1b[31m \u202e\ud800",
}


@pytest.fixture(params=SPECIAL_TEXTS.values(), ids=SPECIAL_TEXTS.keys())
def special_text_chart(request):
    """A chart with a text that needs escaping in five positions, and that text as displayed."""
    text = request.param
    labels = {"zh": text}
    states = [State("OUTER", [State("INNER", labels=labels)], labels=labels), "OTHER"]
    rules = [
        Rule("INNER", "went", "OTHER", guard=make_function(text)),
        Rule("OTHER", "idled"),
        Rule("OUTER", "stayed", actions=make_function(text)),
    ]
    displayed_text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    chart = Chart("special", regions=[Region("region", states)], rules=rules, labels=labels)
    return chart, displayed_text


@pytest.fixture(scope="package")
def browser():
    """One Chromium for this package. Playwright's event loop must end before asyncio tests run."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="package")
def shared_page(browser):
    return browser.new_page(offline=True, has_touch=True)


@pytest.fixture
def open_player(shared_page, tmp_path):
    """Opens a diagram or an HTML file. Any page error or network request fails the test."""
    errors = []
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: errors.append(message.text),
        "request": lambda request: request.is_navigation_request() or errors.append(request.url),
    }
    for event, listener in listeners.items():
        shared_page.on(event, listener)

    def open_player(source, fragment="", size=DESKTOP):
        path = source if isinstance(source, Path) else source.save(tmp_path / "run.html")
        shared_page.goto("about:blank")
        shared_page.set_viewport_size({"width": size[0], "height": size[1]})
        shared_page.goto(path.resolve().as_uri() + fragment)
        return shared_page

    shared_page.set_default_timeout(10_000)
    yield open_player
    for event, listener in listeners.items():
        shared_page.remove_listener(event, listener)
    assert errors == []


@pytest.fixture(scope="package")
def demo_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    paths = {lang: directory / f"{lang}.html" for lang in ("en", "zh")}
    for lang, path in paths.items():
        with pytest.raises(SystemExit):
            main(["demo", "--lang", lang, "-o", str(path)])
    return paths
