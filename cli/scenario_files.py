"""Finds and loads scenario files. All of them are validated before any is run."""

import json
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from phaseline.machines import BadInput, Chart, documents
from phaseline.machines.documents import Document
from phaseline.machines.engine import format_suggestion
from phaseline.machines.scenarios.parser import Scenario, locate_errors, parse_scenario
from phaseline.machines.scenarios.payloads import index_charts
lazy from phaseline.machines.conversation import Assistant, conversation_chart

from .loading import is_document_path, is_form_mapping, load_chart, load_form_chart


class ChartFileError(BadInput):
    """The file at `path` was passed as a scenario file, but defines a chart."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is a chart, not a scenario: it has no steps.")
        self.path = path


def load_scenarios(
    *paths: str | PathLike[str], charts: Iterable[Chart[Any]] = ()
) -> list[Scenario]:
    """Return the scenarios in files and directories.

    Args:
        paths: Files, and directories in which form and chart files are skipped.
        charts: Charts that the scenarios may address by name.

    Raises:
        BadInput: A path holds no scenario, or a scenario is invalid.
    """
    user_charts = list(charts)
    resolver = _FileResolver(user_charts)
    scenarios = []
    for path in map(Path, paths):
        scenario_documents = _load_directory(path) if path.is_dir() else _load_file(path)
        if not scenario_documents:
            raise BadInput(f"there is no scenario in {path}.")
        for document in scenario_documents:
            scenarios.append(parse_scenario(document, resolver, user_charts))
    return scenarios


def select_scenarios(
    scenarios: list[Scenario], match: str | None, only_one: bool
) -> list[Scenario]:
    """Return the scenarios whose title contains `match`, ignoring case.

    Raises:
        BadInput: None matches, or several do and `only_one` is set.
    """
    text = (match or "").casefold()
    matches = [scenario for scenario in scenarios if text in scenario.title.casefold()]
    if not matches:
        suggestion = format_suggestion(match or "", [scenario.title for scenario in scenarios])
        raise BadInput(f"no scenario's title holds {match!r}. {suggestion}")
    if only_one and len(matches) > 1:
        raise BadInput(
            f"a diagram shows one run, and there are {len(matches)} scenarios. "
            "Choose one by words of its title, with --match."
        )
    return matches


def _load_file(path: Path) -> list[Document]:
    file_documents = documents.load_documents(path)
    match _classify_file(file_documents):
        case "form":
            raise BadInput(f"{path} is a form. Try it with: phaseline chat --form {path}")
        case "chart":
            raise ChartFileError(path)
    return file_documents


def _load_directory(directory: Path) -> list[Document]:
    files = map(documents.load_documents, _walk_document_files(directory))
    return [document for file in files if _classify_file(file) == "scenario" for document in file]


def _walk_document_files(directory: Path) -> Iterator[Path]:
    for path in sorted(directory.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk_document_files(path)
        elif is_document_path(path.name):
            yield path


def _classify_file(file_documents: Sequence[Document]) -> str:
    """Return `scenario`, `chart` or `form`, judging by the top-level keys."""
    mappings = [document.value for document in file_documents if isinstance(document.value, dict)]
    keys = {key for mapping in mappings for key in mapping}
    if keys & {"steps", "chart"}:
        return "scenario"
    if keys & {"states", "transitions"}:
        return "chart"
    return "form" if any(map(is_form_mapping, mappings)) else "scenario"


class _FileResolver:
    """Builds each chart once, however many scenarios name it or repeat the same form."""

    def __init__(self, user_charts: Iterable[Chart[Any]]) -> None:
        self._user_charts = index_charts(user_charts)
        self._cache: dict[object, Chart[Any]] = {}

    def resolve_chart(self, name: str, document: Document) -> Chart[Any]:
        directory = Path(document.source).parent
        if (name, directory) not in self._cache:
            chart = load_chart(name, directory=directory)
            self._cache[name, directory] = chart.machine_chart or chart
        chart = self._cache[name, directory]
        return self._user_charts.get(chart.name, chart)

    def resolve_form(self, document: Document) -> Chart[Any]:
        form = document.value["form"]
        if isinstance(form, str):
            path = Path(document.source).parent / form
            if path not in self._cache:
                with locate_errors(document, "form"):
                    self._cache[path] = load_form_chart(path)
            return self._cache[path]
        if (form_json := json.dumps(form)) not in self._cache:
            self._cache[form_json] = conversation_chart(Assistant.read(document, "form"))
        return self._cache[form_json]
