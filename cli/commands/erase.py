"""`phaseline erase`: removes an object's content."""

from .. import arguments, options
from ..console import escape_text, print_blocks, print_json


def run_erase(
    ref: arguments.Ref,
    yes: arguments.Yes = False,
    actor: arguments.Actor = None,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Erase the content of an object and its parts, in rows, trail and effects.

    States, event names, ids and times stay. Effects that have not been delivered are dropped.
    """
    with store_options.open_store() as store:
        arguments.get_chart_for_ref(store, ref)
        if store.log(ref, limit=1):
            arguments.require_confirmation(f"Erase the content of {escape_text(ref)}?", yes)
        erased_refs = list(dict.fromkeys(store.erase(ref, actor=actor or "operator")))
    if json:
        print_json({"erased": erased_refs})
    elif erased_refs:
        print_blocks(*(f"Erased {erased_ref}" for erased_ref in erased_refs))
    else:
        print_blocks(f"{ref} is erased already.")
