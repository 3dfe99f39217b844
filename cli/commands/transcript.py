"""`phaseline transcript`: prints the messages of a stored conversation."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Annotated

from typer import Argument, Option
lazy from rich.text import Text

from phaseline.persistence import TranscriptMessage

from .. import options
from ..console import build_text
from ..output import pagination
from ..output.formatting import join_lines
from ..output.translations import translate_text

_SPEAKER_STYLES = {"user": "bold cyan", "assistant": "bold magenta", "agent": "bold yellow"}


def run_transcript(
    ref: Annotated[str, Argument(metavar="REF", help="A conversation, as conversation/ID or ID.")],
    newest_first: Annotated[
        bool, Option("--newest-first", "-r", help="Reverse the order.")
    ] = False,
    after: pagination.After = None,
    limit: pagination.Limit = None,
    lang: options.Lang = None,
    json: options.Json = False,
    *,
    store_options: options.StoreOptions,
) -> None:
    """Show what the user wrote, and what the assistant and agents delivered. Times are UTC.

    \b
    phaseline transcript conversation/c1 --db agent.db
    """
    if "/" not in ref:
        ref = f"conversation/{ref}"

    def format_page(messages: Sequence[TranscriptMessage]) -> Iterator[Text]:
        for message in messages:
            speaker = translate_text(lang, message.speaker)
            if message.agent:
                speaker += f" {message.agent}"
            yield build_text(
                (f"{message.at:%F %T}  ", "dim"),
                (f"{speaker}: ", _SPEAKER_STYLES[message.speaker]),
                join_lines(message.text),
            )

    with store_options.open_store() as store:

        def fetch_page(after: str | None, limit: int) -> Sequence[TranscriptMessage]:
            return store.get_transcript(ref, after=after, limit=limit, newest_first=newest_first)

        listing = pagination.Listing(fetch_page, attrgetter("id"), after, limit)
        if json:
            listing.print_json(iter)
        else:
            listing.print_lines(format_page, "No message found.")
