"""Decides which field each mention of a typed value answers, if that is certain."""

import re
from collections.abc import Iterator

from ..field_specs import FieldSpec, Value
from ..values import resolve_limit
from ..values.numbers import CHINESE_DIGITS, CURRENCY_NAMES
from .clause_text import list_cores, list_prefix_trims
from .grammar import get_grammar
from .mentions import Mention, find_mentions, has_only_mentions, has_too_many_values, mask_mentions
from .sentences import Segment
from .state import ReaderState

_CURRENCY = re.compile(rf"[$£€¥￥]|(?<![a-z])(?:{CURRENCY_NAMES})(?![a-z])", re.IGNORECASE)
_NUMERAL = rf"[\d{CHINESE_DIGITS}十百千万几]"
_RANGE_SYMBOL = r" ?(?:[-–—~～/、]|到|至|或者?|还是|or|to) ?"
# The groups of words that change a value's meaning if the mention leaves them out.
_MODIFIER_GROUPS = {"date": "date_word", "time": "time_word", "number": "number_word"}


def find_typed_values(state: ReaderState, segments: list[Segment]) -> dict[str, Value]:
    """Return the numbers, dates, times, choices and codes in `segments`, by field.

    A field for which the message has two different values gets none, unless it is `multiple`.
    """
    if has_too_many_values(" ".join(segment.clause.text for segment in segments)):
        return {}
    resolver = _MentionResolver(state, segments)
    values: dict[str, Value] = {}
    for name, spec in state.form.fields.items():
        if not (field_values := list(dict.fromkeys(resolver.iterate_values(name)))):
            continue
        if spec.multiple:
            values[name] = tuple(field_values)
        elif len(field_values) == 1:
            values[name] = field_values[0]
    return values


def _get_kind(name: str, spec: FieldSpec) -> str:
    if spec.type in ("text", "choice"):
        return f"field:{name}"
    return "number" if spec.type == "integer" else spec.type


class _MentionResolver:
    def __init__(self, state: ReaderState, segments: list[Segment]) -> None:
        self._state, self._grammar = state, get_grammar(state.form)
        self._kinds = {name: _get_kind(name, spec) for name, spec in state.form.fields.items()}
        self._mentions = [
            (segment, mention)
            for segment in segments
            for mention in find_mentions(state, segment.clause.text)
        ]
        self._unread_text = " ".join(
            mask_mentions(segment.clause.text, self._list_mentions(segment)) for segment in segments
        )

    def iterate_values(self, name: str) -> Iterator[str]:
        """Yield the values for the field `name`, or none if one of its mentions is inexact."""
        candidates = [
            (segment, mention)
            for segment, mention in self._mentions
            if self._kinds[name] in mention.kinds
            and self._is_asserted(name, segment, mention)
            and self._suits_field(name, mention)
        ]
        labeled = [item for item in candidates if self._is_labeled(name, item[1])]
        candidates = labeled or candidates
        if all(self._is_exact(name, mention) for _, mention in candidates):
            is_asked = name == self._state.asked_field
            for segment, mention in candidates:
                if is_asked or self._is_volunteered(name, segment, mention):
                    yield mention.value

    def _list_mentions(self, segment: Segment) -> list[Mention]:
        return [mention for owner, mention in self._mentions if owner is segment]

    def _is_asserted(self, name: str, segment: Segment, mention: Mention) -> bool:
        """Return whether the user states the value, and does not deny, suppose or ask about it."""
        grammar = self._grammar
        before = list_prefix_trims(grammar, f"{mention.before}0".lstrip())[-1]
        if grammar.contains_any(f"{before} {mention.after}", "negation", "hedge"):
            return False
        sentence_start = segment.preceding_text + mention.before
        is_polite = grammar.contains_any(segment.sentence, "polite", "proposal")
        if grammar.contains_any(sentence_start, "supposition") and not is_polite:
            return False
        if grammar.contains_any(mention.after, "doubt_suffix"):
            return False
        if grammar.ends_with("excluded", mention.before):
            return False
        # A question about a code that was not asked for still gives it: "where is order 123456?"
        is_code = self._state.form.fields[name].pattern and name != self._state.asked_field
        if segment.is_question and not is_polite and not is_code:
            return False
        if self._kinds[name] in ("date", "time", "datetime"):
            is_narrative = grammar.contains_any(mention.surroundings, "past")
            if is_narrative and not self._takes_past_dates(name):
                return False
            return not grammar.contains_any(mention.surroundings, "unavailable")
        return True

    def _takes_past_dates(self, name: str) -> bool:
        spec = self._state.form.fields[name]
        if self._grammar.describes_field(name, "past"):
            return True
        if spec.type == "time":
            return False
        maximum = resolve_limit(spec, "max", self._state.form.get_value_context(self._state.now))
        return maximum is not None and maximum.toordinal() <= self._state.now.toordinal() + 1

    def _is_exact(self, name: str, mention: Mention) -> bool:
        """Return whether the mention is the whole value: not a bound, a range or a fragment."""
        grammar, kind = self._grammar, self._kinds[name]
        if grammar.ends_with("bound", mention.before) or grammar.starts_with(
            "bound_suffix", mention.after
        ):
            return False
        if kind.startswith("field:"):
            return not grammar.contains_any(mention.surroundings, "alternative")
        ends_range = re.search(rf"{_NUMERAL}(?:{_RANGE_SYMBOL})?$", mention.before)
        starts_range = re.match(rf"(?:{_RANGE_SYMBOL})?{_NUMERAL}", mention.after)
        is_adjacent_kind = mention.before[-1:] in "一二三四五六" and "number" not in mention.kinds
        if (ends_range and not is_adjacent_kind) or (starts_range and kind == "number"):
            return False
        if kind != "number" and self._starts_period(mention):
            return False
        if grammar.starts_with("alternative", mention.after) or grammar.ends_with(
            "alternative", mention.before
        ):
            return False
        groups = [group for key, group in _MODIFIER_GROUPS.items() if key in kind]
        return not grammar.contains_any(self._unread_text, *groups)

    def _suits_field(self, name: str, mention: Mention) -> bool:
        """Return whether nothing around the mention shows that it is about something else."""
        grammar, kind = self._grammar, self._kinds[name]
        if self._is_labeled(name, mention):
            return True
        rivals = [other for other in self._kinds if self._kinds[other] in mention.kinds]
        if any(self._is_labeled(other, mention) for other in rivals):
            return False
        if kind == "number":
            return self._suits_number_field(name, mention)
        if "number" in mention.kinds and kind == "time" and ":" not in mention.value:
            return self._is_alone(mention) or grammar.ends_with("approximately", mention.before)
        if kind in ("date", "datetime"):
            if grammar.describes_field(name, "end_label"):
                return not grammar.contains_any(mention.before, "start_label")
            return not self._ends_period(mention)
        return not (kind == "time" and re.match(r" [A-Z][a-z]", mention.after))  # an address

    def _suits_number_field(self, name: str, mention: Mention) -> bool:
        grammar = self._grammar
        if _CURRENCY.search(mention.value):
            return False  # a field for money would have been found by its label
        is_in_name = re.search(r"\S +[A-Z]\w+ $", mention.before) or re.match(
            r" ?[A-Z][a-z]|[A-Za-z]|-[A-Z]", mention.after
        )
        if is_in_name and not self._precedes_choice(mention):
            return False
        has_other_unit = grammar.starts_with("unit", mention.after.lstrip("-"))
        if has_other_unit or grammar.ends_with("identifier", mention.before):
            return False
        is_counting = re.match(r" ?[^\W\d]", mention.after) or not mention.value[-1].isascii()
        is_money = grammar.describes_field(name, "money_label")
        if is_money and is_counting and not grammar.starts_with("function_word", mention.after):
            return mention.value[-1] in f"{CHINESE_DIGITS}十百千万"
        is_last = not list_cores(grammar, f"0{mention.after}")[-1][1:].strip()
        if mention.value.lower() == "one":  # it is also a pronoun
            precedes_noun = not is_last and not grammar.starts_with("function_word", mention.after)
            follows_count_word = is_last and grammar.ends_with("counting", mention.before)
            return precedes_noun or follows_count_word or self._is_alone(mention)
        is_article = mention.value in ("一个", "一件", "一份", "一次", "一位")
        return not is_article or is_last or self._precedes_choice(mention)

    def _is_labeled(self, name: str, mention: Mention) -> bool:
        """Return whether a word beside the mention belongs to the field `name`."""
        grammar = self._grammar
        if self._kinds[name] not in mention.kinds:
            return False
        if self._kinds[name] == "number":
            if _CURRENCY.search(mention.value):
                return grammar.describes_field(name, "money_label")
            if grammar.starts_with_keyword(name, mention.after):
                return True
        if self._kinds[name] in ("date", "datetime") and self._ends_period(mention):
            return grammar.describes_field(name, "end_label")
        prefix = mention.before.strip()
        labels = grammar.find_spans("label", prefix)
        if not labels or not grammar.matches_phrase("copula", prefix[labels[-1].end :]):
            return False
        return grammar.find_labeled_fields(prefix[labels[-1].start :]) == [name]

    def _is_volunteered(self, name: str, segment: Segment, mention: Mention) -> bool:
        """Return whether a value that was not asked for is certainly meant for the field `name`."""
        state, grammar, kind = self._state, self._grammar, self._kinds[name]
        asked_field = state.asked_field
        if asked_field and self._kinds[asked_field] in mention.kinds:
            is_labeled = self._is_labeled(name, mention)
            if not is_labeled or self._is_labeled(asked_field, mention):
                return False
        is_correction = (
            state.needs_confirmation
            or grammar.contains_any(mention.before, "change")
            or grammar.matches_phrase("replacing", mention.after)
            or (state.form.kind == "lookup" and self._is_labeled(name, mention))
        )
        if name in state.known_values and not is_correction:
            return False
        rivals = [other for other in self._kinds if self._kinds[other] in mention.kinds]
        rivals = [other for other in rivals if self._suits_field(other, mention)]
        if rivals != [name]:
            return False
        if kind.startswith("field:") or self._is_labeled(name, mention):
            return True
        is_requested = grammar.contains_any(segment.clause.text, "request", "proposal")
        if kind == "number":
            is_count = self._precedes_choice(mention) or not mention.value[-1].isascii()
            return is_correction or (is_requested and is_count)
        is_unqualified = self._is_alone(mention) or self._lists_new_values(segment)
        return is_correction or is_requested or is_unqualified

    def _lists_new_values(self, segment: Segment) -> bool:
        """Return whether the clause has only values for empty fields, as "Monday at 9am" may."""
        mentions = self._list_mentions(segment)
        known_kinds = {
            kind
            for name, kind in self._kinds.items()
            if name in self._state.known_values and kind != "number"
        }
        if len(mentions) < 2 or any(mention.kinds & known_kinds for mention in mentions):
            return False
        return has_only_mentions(self._grammar, segment.clause.text, mentions)

    def _starts_period(self, mention: Mention) -> bool:
        """Return whether the mention starts a range, and the form has no field for its end."""
        if any(self._grammar.describes_field(name, "end_label") for name in self._kinds):
            return False
        prefix = mention.before + mention.value
        return any(
            other.kinds & mention.kinds
            and other.before.startswith(prefix)
            and self._grammar.matches_phrase("until", other.before.removeprefix(prefix))
            for _, other in self._mentions
        )

    def _ends_period(self, mention: Mention) -> bool:
        """Return whether the date follows a word such as `until`, but not `change it to`."""
        is_change = self._grammar.contains_any(mention.before, "change")
        return self._grammar.ends_with("until", mention.before) and not is_change

    def _precedes_choice(self, mention: Mention) -> bool:
        """Return whether a choice directly follows the mention, as in `5 pumps`."""
        return any(
            any(kind.startswith("field:") for kind in other.kinds)
            and other.before.rstrip() == mention.before + mention.value
            for _, other in self._mentions
        )

    def _is_alone(self, mention: Mention) -> bool:
        text = mention.before + mention.value + mention.after
        return mention.value in list_cores(self._grammar, text)
