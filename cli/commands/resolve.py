"""`phaseline resolve`: settles an effect with an operator's receipt."""

from typing import Annotated, Literal

from typer import Argument, Option

from phaseline.machines import BadInput, Receipt

from .. import arguments, options
from ..output.trail import exit_with_verdict


def run_resolve(
    effect: Annotated[str, Argument(metavar="EFFECT", help="Its id, from `phaseline effects`.")],
    outcome: Annotated[
        Literal["success", "failure"],
        Argument(case_sensitive=False, help="It happened; or it did not, and no longer can."),
    ],
    pairs: arguments.Pairs = None,
    data: arguments.DataText = None,
    reason: Annotated[str, Option(metavar="TEXT", help="The evidence, for the trail.")] = "",
    final: Annotated[bool, Option("--final", help="After a failure, do not retry.")] = False,
    actor: arguments.Actor = None,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Settle an effect with its actual outcome. After a failure it is sent again.

    \b
    phaseline resolve 'request/c1.1#service_request.1' success ticket=T-7 --reason "in the CRM"
    """
    if "#" not in effect:
        raise BadInput(f"{effect} is not an effect's id. See them with: phaseline effects {effect}")
    if final and outcome == "success":
        raise BadInput("--final goes with failure.")
    with store_options.open_store() as store:
        chart = arguments.get_chart_for_ref(store, effect)
        result = arguments.parse_data_arguments(pairs, data, chart, "the receipt")
        receipt = Receipt(outcome, result, reason, final)
        exit_with_verdict(store, store.resolve(effect, receipt, actor=actor or "operator"), json)
