"""Splits a message into sentences and clauses."""

import re
from dataclasses import dataclass
from itertools import batched

from .clause_text import is_question
from .clauses import Clause, ClauseReader

_ABBREVIATIONS = ("[A-Z]", "[MD]r", "Ms", "Mrs", "St", "Co", "No", r"[apAP]\.[mM]")
_NOT_AFTER_ABBREVIATION = "".join(rf"(?<!\b{word})" for word in _ABBREVIATIONS)
_SENTENCE_END = re.compile(
    rf"([!?。！？；\n…]+|;(?!\d+m)|\.{{2,}}|{_NOT_AFTER_ABBREVIATION}\.(?=\s|$|I\s))"
)
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# A comma inside a number, a date or a company's name separates nothing, nor does a range's dash.
_CLAUSE_END = re.compile(
    rf"((?:(?<!\d),|,(?!\d))(?! ?(?:inc|ltd|llc)\b| 20\d\d\b)(?!(?<=day,) (?:the )?(?:{_MONTH}|\d))"
    r" *|(?<=\d),(?=\d{4})| *， *|(?: *[—~～]++ *+|\s[-–]+\s)(?!\d))",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Segment:
    """A clause in its sentence.

    Attributes:
        clause: The clause and its meaning.
        sentence: The whole sentence, with its final punctuation.
        is_question: Whether the clause is worded or punctuated as a question.
        separator: The text that was typed between the previous clause and this one.
    """

    clause: Clause
    sentence: str
    is_question: bool
    separator: str

    @property
    def preceding_text(self) -> str:
        """The part of the sentence before the clause."""
        return self.sentence.partition(self.clause.text)[0]


def split_message(text: str, reader: ClauseReader) -> list[Segment]:
    """Return the clauses of the message `text`, in order, as `reader` reads them."""
    segments = []
    previous_end = 0
    for body, ending in batched([*_SENTENCE_END.split(text), ""], 2, strict=True):
        pieces = [
            piece.strip() for piece in _CLAUSE_END.split(body)[::2] if re.search(r"\w", piece)
        ]
        clauses = [clause for piece in pieces for clause in reader.read_clauses(piece)]
        clauses[1:] = map(reader.reread_after, clauses[:-1], clauses[1:], strict=True)
        for index, clause in enumerate(clauses, 1):
            has_question_mark = index == len(clauses) and bool(re.search("[?？]", ending))
            is_worded_question = not clause.is_explicit and is_question(reader.grammar, clause.text)
            start = text.index(clause.text, previous_end)
            separator, previous_end = text[previous_end:start], start + len(clause.text)
            is_asking = has_question_mark or is_worded_question
            segments.append(Segment(clause, body + ending, is_asking, separator))
    return segments
