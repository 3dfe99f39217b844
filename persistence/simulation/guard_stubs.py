"""Stubs for the guards that an imported chart declares by name only."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from phaseline.machines import BadInput, Chart
from phaseline.machines.scenarios.parser import validate_guard_names

type GuardPrompt = Callable[[str], bool]


class GuardStubs:
    """Supplies each guard's result from the step, else from `defaults`, else from `prompt`."""

    def __init__(self, defaults: Mapping[str, bool], prompt: GuardPrompt | None) -> None:
        self.defaults = dict(defaults)
        self.names: list[str] = []
        self._prompt = prompt
        self._step_results: dict[str, bool] | None = None  # None outside a step
        self._missing_names: list[str] | None = None  # None outside a dry run

    def bind_chart(self, chart: Chart[Any]) -> Chart[Any]:
        """Return `chart` with a stub for each of its unbound guards."""
        if not chart.unbound:
            return chart
        self.names += chart.unbound
        return chart.bind({name: self._build_stub(name) for name in chart.unbound})

    @contextmanager
    def use_results(self, results: Mapping[str, bool]) -> Iterator[dict[str, bool]]:
        """Apply `results` for one step. The yielded copy also receives prompted results."""
        validate_guard_names(results, self.names)
        self._step_results = dict(results)
        try:
            yield self._step_results
        finally:
            self._step_results = None

    def collect_results(self, dry_run: Callable[[], object]) -> None:
        """Prompt for each guard that `dry_run` evaluates, so that no transaction waits for one."""
        while self._step_results is not None:
            missing_names = self._missing_names = []
            try:
                dry_run()
            finally:
                self._missing_names = None
            if not missing_names:
                return
            self._step_results[missing_names[0]] = self._prompt_for_result(missing_names[0])

    def _build_stub(self, name: str) -> Callable[[Any, Any], bool]:
        stub = partial(self._evaluate_stub, name)
        stub.__doc__ = None  # A guard's docstring is shown as the reason for a rejection.
        return stub

    def _evaluate_stub(self, name: str, data: Any, event: Any) -> bool:
        if self._step_results is None:  # `Handle.allowed` is listing possible events.
            return self.defaults.get(name, True)
        if name not in self._step_results and name not in self.defaults:
            if self._missing_names is not None:
                self._missing_names.append(name)
                return True
            self._step_results[name] = self._prompt_for_result(name)
        return (self.defaults | self._step_results)[name]

    def _prompt_for_result(self, name: str) -> bool:
        if self._prompt is None:
            raise BadInput(
                f"the guard {name} needs an answer. Pass --guard {name}=true or =false, or write "
                f"`guards: {{{name}: true}}` in the scenario."
            )
        return self._prompt(name)
