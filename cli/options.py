"""The options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from phaseline.machines import BadInput, Chart
lazy from phaseline.persistence import Store

from .loading import load_user_charts

ChartName = Annotated[
    str,
    Argument(
        metavar="CHART",
        help="A built-in name, module:attribute, file.py:attribute, or a YAML or JSON file.",
    ),
]
Db = Annotated[
    str | None,
    Option("--db", envvar="PHASELINE_DB", metavar="DB", help="A SQLite file or a database URL."),
]
Namespace = Annotated[
    str,
    Option(
        "--namespace",
        envvar="PHASELINE_NAMESPACE",
        metavar="NAME",
        help="The store's namespace, if it has one.",
    ),
]
Lang = Annotated[
    Literal["en", "zh"] | None, Option("--lang", help="The language of labels and replies.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Charts = Annotated[
    list[str] | None,
    Option("--chart", metavar="CHART", help="A chart of your own. May be repeated."),
]
FormFile = Annotated[
    Path | None, Option("--form", metavar="FILE", help="An assistant or form file.")
]
ReaderName = Annotated[
    str | None,
    Option("--reader", metavar="MODULE:FUNCTION", help="Your own function from text to a turn."),
]
ModelName = Annotated[
    str | None,
    Option(
        "--model",
        envvar="PHASELINE_MODEL",
        metavar="PROVIDER:NAME",
        help="The LLM that reads messages and answers side questions. Needs phaseline[llm].",
    ),
]


@dataclass(frozen=True)
class StoreOptions:
    """The options that identify an application's store.

    A command declares the keyword-only parameter `store_options`, and `expand_store_options`
    replaces it with these fields.
    """

    db: Db = None
    chart: Annotated[
        list[str] | None,
        Option(
            "--chart",
            envvar="PHASELINE_CHARTS",
            metavar="CHART",
            help="A chart that the application gives its store. May be repeated.",
        ),
    ] = None
    form: Annotated[
        Path | None,
        Option(
            "--form",
            envvar="PHASELINE_FORM",
            metavar="FILE",
            help="The application's assistant or form file.",
        ),
    ] = None
    namespace: Namespace = ""

    @cached_property
    def user_charts(self) -> list[Chart[Any]]:
        return load_user_charts(self.chart, self.form)

    def open_store(self, *, create: bool = False, **store_arguments: Any) -> Store:
        """Open the store at `db`. Only with `create` is a missing one created.

        Raises:
            BadInput: `db` is not set.
        """
        if not self.db:
            raise BadInput("no database is named. Pass --db FILE_OR_URL, or set PHASELINE_DB.")
        return Store(
            self.db,
            charts=self.user_charts,
            namespace=self.namespace,
            create=create,
            **store_arguments,
        )


def expand_store_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with its parameter `store_options`, if any, as one option per field."""
    parameters = dict(inspect.signature(command).parameters)
    if not parameters.pop("store_options", None):
        return command
    fields = inspect.signature(StoreOptions).parameters
    for name, field in fields.items():
        annotation = StoreOptions.__annotations__[name]
        parameters[name] = field.replace(kind=field.KEYWORD_ONLY, annotation=annotation)

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        store_options = StoreOptions(**{name: arguments.pop(name) for name in fields})
        command(**arguments, store_options=store_options)

    vars(run_command)["__signature__"] = inspect.Signature(list(parameters.values()))
    run_command.__annotations__ = {name: item.annotation for name, item in parameters.items()}
    return run_command
