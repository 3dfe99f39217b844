"""Renders notices and questions as the data of `reply` effects."""

from collections.abc import Iterable, Mapping
from typing import Any

from .field_specs import Values
from .form import Form
from .form_migration import rename_keys
from .gate import Situation
from .languages import select_text
from .models import CONFIRMATION, Notice
from .progress import Progress
from .reply_language import get_primary_language
from .reply_templates import PLACEHOLDERS, TEMPLATES, ReplyTemplate

type Reply = dict[str, Any]

_TEMPORAL_LIMITS = {"min": "earliest", "max": "latest"}


class ReplyRenderer:
    """Renders replies in the conversation's language, about one requirement or about none."""

    def __init__(self, situation: Situation, number: int | None = None) -> None:
        self.situation, self.number = situation, number
        self.language = situation.data.language
        self.requirement = situation.requirement(number or situation.data.focus)
        self.form = self.requirement.form
        self._templates = self.form.replies if number else situation.assistant.replies

    def build_reply(self, kind: str, text: str, **details: Any) -> Reply:
        """Return the data of a reply with `text`, prefixed if the requirement is ambiguous."""
        reply: Reply = {"kind": kind, "text": text, "lang": self._get_reply_language()}
        if self.number:
            reply |= {"requirement": self.number, "form": self.form.name}
            if self._is_ambiguous():
                subject = _capitalize_text(self._format_subject())
                prefix = self.format_text("numbered", number=self.number, subject=subject)
                reply["text"] = prefix + text
        return reply | details

    def format_text(self, key: str, **values: object) -> str:
        """Fill in the template `key`. An own one that names an absent result is not used."""
        own_text = (
            select_text(self._templates[key], self.language) if key in self._templates else None
        )
        if own_text is not None:
            template = ReplyTemplate(own_text)
            paths = [name for name in template.get_identifiers() if name.startswith("result.")]
            results = {path: _get_path(self.requirement.result, path) for path in paths}
            if None not in results.values():
                formatted = {path: self._format_result(value) for path, value in results.items()}
                return template.safe_substitute(values | formatted)
        built_in = TEMPLATES[key]
        text = built_in.zh if get_primary_language(self.language) == "zh" else built_in.en
        return ReplyTemplate(text).safe_substitute(values) if values else text

    def format_question(self, field: str | None) -> str:
        """Return the question for `field`, or with None the current confirmation question."""
        if field is None:
            if "REVISING" in self.requirement.state:
                return self.format_text("what_to_change")
            return self.format_text("confirmation", **self._format_values(self.requirement.values))
        text = select_text(self.form.fields[field].question, self.language)
        if text is None:
            label = self.form.get_label(field, self.language)
            text = self.format_text("question", label=label) + self._format_type_hint(field)
        if error := self.requirement.data.field_errors.get(field):
            return error + self.format_text("space") + text
        return text

    def format_return(self) -> str:
        """Return the sentence that leads back to an interrupted requirement."""
        title = ""
        if len(self.situation.assistant.forms) > 1:
            title = self.format_text("title", form=self.form.get_title(self.language))
        return self.format_text("returning", title=title)

    def render_notice(self, notice: Notice) -> Reply:
        """Return the reply for `notice`. A summary states what the service is proven to hold."""
        key, details = notice.kind, dict(notice.details)
        names = tuple(rename_keys(self.form, dict.fromkeys(notice.names)))
        placeholders: dict[str, object] = {"reason": details.pop("reason", "")}
        if notice.kind in ("summary", "correction"):
            values = self.requirement.data.summarized or {}
            details["fields"] = {name: values.get(name) for name in names or values}
            placeholders |= self._format_values(values, names)
            key = "updated_summary" if details.get("updated") else key
        elif "fields" in PLACEHOLDERS[key]:
            placeholders |= self._format_values(self.requirement.values)
        elif names:
            details["names"] = names
        if "result" in PLACEHOLDERS[key]:
            placeholders["result"] = _capitalize_text(
                self._format_result(self.requirement.result or {})
            )

        match notice.kind:
            case "result":
                details |= {"fields": self.requirement.values, "result": self.requirement.result}
                key = key if self.requirement.result else "no_result"
            case "invalid_value":
                # A form's own `invalid_value` also covers a missed limit, unless it has both.
                has_only_general_text = self._templates.keys() & {key, "out_of_range"} == {key}
                if details.get("code") in ("min", "max") and not has_only_general_text:
                    key = "out_of_range"
                placeholders["label"] = self._format_labels(names)
                placeholders["hint"] = "".join(
                    self._format_error_hint(name, details) for name in names
                )
            case "no_alternative":
                placeholders["label"] = self._format_labels(names)
            case "value_omitted":
                labels = (self.form.get_label(name, self.language) for name in names)
                placeholders["label"] = self.format_text("and").join(labels)
            case "still_needed":
                placeholders["label"] = self._format_needed(names)
            case "permissions":
                permissions = self.situation.data.permissions.items()
                details["permissions"] = {c: p for c, p in permissions if c in names}
                placeholders["options"] = self._format_pairs(
                    (self.format_text(channel), self.format_text(permission))
                    for channel, permission in details["permissions"].items()
                )
            case "which_requirement":
                numbers = notice.details.get("options", self.situation.data.live)
                placeholders["options"] = self._format_pairs(
                    (number, self._describe_requirement(self.situation.requirement(number)))
                    for number in numbers
                )
            case "which_form":
                forms = self.situation.assistant.forms
                details["options"] = list(forms)
                titles = (form.get_title(self.language) for form in forms.values())
                placeholders["options"] = _capitalize_text(self.format_text("and").join(titles))
        text = self.format_text(key, **placeholders)
        if notice.kind == "request_rejected" and self.requirement.held_values is not None:
            text += self.format_text("request_stands")
        return self.build_reply(notice.kind, text, **details)

    def format_expired_value(self, field: str) -> str:
        """Return the sentence that says that the value of `field` has passed its limit."""
        value = self.form.format_value(field, self.requirement.values[field], self.language)
        label = self.form.get_label(field, self.language)
        return self.format_text("expired_value", label=label, value=value)

    def _get_reply_language(self) -> str:
        """Return the conversation's language, or `en` if no text exists in it."""
        available = ("en", "zh", *map(get_primary_language, self.situation.data.languages))
        return self.language if get_primary_language(self.language) in available else "en"

    def _format_subject(self) -> str:
        """Identify the requirement by its first value that no other one of its form has."""
        others = [
            other
            for other in self.situation.requirements
            if other.form is self.form and other.number != self.number
        ]
        values = {**(self.requirement.held_values or {}), **self.requirement.data.values}
        for name, spec in self.form.fields.items():
            value = values.get(name)
            if value is None or spec.shared:
                continue
            if all(other.values.get(name) != value for other in others):
                return self._format_values(values, [name])["fields"]
        is_latest = all(other.number < self.requirement.number for other in others)
        return self.format_text("latest_request" if is_latest else "earlier_request")

    def _is_ambiguous(self) -> bool:
        if len(self.situation.assistant.forms) == 1:
            return self.situation.data.count > 1
        return any(
            other.form is self.form and other.number != self.number and not other.is_archived
            for other in self.situation.requirements
        )

    def _format_pairs(self, pairs: Iterable[tuple[object, object]]) -> str:
        colon = self.format_text("colon")
        return self.format_text("and").join(f"{key}{colon}{value}" for key, value in pairs)

    def _format_values(self, values: Values, names: Iterable[str] = ()) -> dict[str, str]:
        """Return a placeholder for each field, and `fields`, which lists `names` or all values."""
        form, absent = self.form, self.format_text("none")
        texts = dict.fromkeys(form.fields, absent)
        texts |= {n: form.format_value(n, value, self.language) for n, value in values.items()}
        listing = self._format_pairs(
            (form.get_label(name, self.language), texts.get(name, absent))
            for name in names or values
        )
        return texts | {"fields": _capitalize_text(listing or form.get_title(self.language))}

    def _format_result(self, value: Any) -> str:
        if isinstance(value, Mapping):
            return self._format_pairs(
                (key.replace("_", " "), self._format_result(item)) for key, item in value.items()
            )
        if isinstance(value, list | tuple):
            return self.format_text("and").join(map(self._format_result, value))
        return self.format_text("none") if value is None else str(value)

    def _format_labels(self, names: Iterable[str]) -> str:
        labels = (self.form.get_label(name, self.language) for name in names)
        return self.format_text("or").join(labels)

    def _format_needed(self, names: tuple[str, ...]) -> str:
        """List `names`, with the alternatives of one required group joined by "or"."""
        if names == (CONFIRMATION,):
            return self.format_text("your_confirmation")
        groups = [[n for n in group if n in names] for group in self.requirement.missing_groups]
        groups += [[name] for name in names if not any(name in group for group in groups)]
        ordered_groups = sorted(filter(None, groups), key=lambda group: names.index(group[0]))
        return self.format_text("and").join(map(self._format_labels, ordered_groups))

    def _format_options(self, field: str, values: Iterable[Any]) -> str:
        texts = (self.form.format_value(field, value, self.language) for value in values)
        return self.format_text("or").join(texts)

    def _format_type_hint(self, field: str) -> str:
        spec = self.form.fields[field]
        if spec.type == "choice":
            return self.format_text("choice", options=self._format_options(field, spec.choices))
        return ""

    def _format_error_hint(self, field: str, details: Mapping[str, Any]) -> str:
        """Return the sentence that names the limit which an invalid value missed."""
        if field not in self.form.fields:  # removed while the notice waited
            return ""
        code, field_type = details.get("code", "type"), self.form.fields[field].type
        if code in ("type", "choice"):
            return (
                self.format_text("date") if field_type == "date" else self._format_type_hint(field)
            )
        if field_type in ("date", "time", "datetime"):
            code = _TEMPORAL_LIMITS.get(code, code)
        options = self._format_options(field, details.get("candidates", ()))
        return self.format_text(code, limit=details.get("limit"), options=options)

    def _describe_requirement(self, requirement: Progress) -> str:
        form: Form = requirement.form
        if len(self.situation.assistant.forms) > 1:
            return form.get_title(self.language)
        values = requirement.data.values.items()
        return next((form.format_value(name, value, self.language) for name, value in values), "…")


def _get_path(result: Any, path: str) -> Any:
    """Return the value at `result.key.key`, where a key may be a list index, or None."""
    for key in path.split(".")[1:]:
        if isinstance(result, list | tuple):
            result = {str(index): item for index, item in enumerate(result)}
        result = result.get(key) if isinstance(result, Mapping) else None
    return result


def _capitalize_text(text: str) -> str:
    return text[:1].upper() + text[1:]
