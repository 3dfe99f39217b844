"""`phaseline charts`: lists the available charts."""

from phaseline.machines import BUILT_IN
from phaseline.machines.scenarios.payloads import index_charts

from .. import options
from ..console import build_table, print_blocks, print_json
from ..loading import load_user_charts


def run_charts(
    chart_names: options.Charts = None,
    form: options.FormFile = None,
    lang: options.Lang = None,
    json: options.Json = False,
) -> None:
    """List the built-in charts, and those given by --chart."""
    charts = {**BUILT_IN, **index_charts(load_user_charts(chart_names, form))}
    rows = [
        {
            "name": chart.name,
            "label": chart.labels.get(lang or "en", chart.name),
            "states": len(chart.states),
            "events": len(chart.events),
            "rules": len(chart.edges),
            "description": chart.description,
        }
        for chart in charts.values()
    ]
    if json:
        print_json(rows)
        return
    columns = [key for key in rows[0] if key != "label" or lang == "zh"]
    cells = ([row[key] for key in columns] for row in rows)
    print_blocks(build_table([key.capitalize() for key in columns], cells))
