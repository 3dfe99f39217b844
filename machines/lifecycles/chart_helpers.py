"""Helpers for declaring the lifecycle charts and for the options of their factories."""

from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError, create_model

from ..engine import (
    BadInput,
    Chart,
    Context,
    EffectResult,
    Guard,
    Refuse,
    Relate,
    format_guard_failure,
    format_suggestion,
    get_codec,
)
from .field_types import Duration
lazy from .worlds import WORLDS  # only the checker needs them

type DurationArgument = timedelta | float | str


def build_labels(en: str, zh: str) -> dict[str, str]:
    return {"en": en, "zh": zh}


def get_worlds(chart: Chart[Any]) -> Sequence[Any]:
    return WORLDS[chart.name]


def build_guard_failure(guard: Guard, detail: str) -> Refuse:
    """Return the `guard_failed` rejection of `guard`, with `detail` after its docstring."""
    return Refuse(f"{format_guard_failure(guard)} {detail}", "guard_failed")


def relate_provider_call(data: Any, event: Context[EffectResult]) -> Relate | None:
    """Index the event's trail entry by the `provider_call` in its receipt's data, if any."""
    provider_call = (event.data.result or {}).get("provider_call")
    return Relate(provider_call=provider_call.strip()) if isinstance(provider_call, str) else None


def validate_positive_integers(**arguments: int) -> None:
    """Raise `BadInput` unless each of a factory's `arguments` is an `int` above zero."""
    for name, value in arguments.items():
        if type(value) is not int or value < 1:
            raise BadInput(f"{name} must be a whole number above zero, not {value!r}.")


def parse_duration_argument(name: str, value: DurationArgument) -> timedelta:
    """Return the factory's argument `name` as a `timedelta` above zero, or raise `BadInput`."""
    if isinstance(value, timedelta) and value > timedelta():
        return value
    try:
        return TypeAdapter[timedelta](Duration).validate_python(value)
    except ValidationError:
        raise BadInput(
            f"{name} must be a duration above zero: a timedelta, or up to 3650 days as a number "
            f"of seconds or an ISO 8601 text such as PT1H, not {value!r}."
        ) from None


def validate_model_class(name: str, value: object) -> None:
    """Raise `BadInput` unless `value`, the factory's argument `name`, is a pydantic model class."""
    if not (isinstance(value, type) and issubclass(value, BaseModel)):
        raise BadInput(f"{name} must be a subclass of phaseline.machines.Data, not {value!r}.")


def add_data_fields[D](
    chart: Chart[D], data: type[BaseModel] | None, *, requires_defaults: bool = False
) -> Chart[D]:
    """Return `chart` with the fields of `data` added to its data and its creation data.

    Args:
        chart: A lifecycle chart.
        data: The application's model, or None to add nothing.
        requires_defaults: Other charts create this chart's objects with no data.

    Raises:
        BadInput: `data` is not a model, or a field has a built-in name or lacks a needed default.
    """
    if data is None:
        return chart
    validate_model_class("data", data)
    is_subclass = issubclass(data, chart.model)
    extra_fields: dict[str, Any] = {}
    for name, field in data.model_fields.items():
        if is_subclass and name in chart.model.model_fields:
            continue
        if name in chart.model.model_fields or name in chart.creation.model_fields:
            raise BadInput(f"data: {chart.name} already has a field {name}. Choose another name.")
        if requires_defaults and field.is_required():
            raise BadInput(
                f"data: the field {name} needs a default, because a {chart.name} can be created "
                "by another object."
            )
        extra_fields[name] = (field.annotation, field)
    additions: dict[str, Any] = {"data": data}
    if is_subclass and chart.creation is not chart.model:
        creation_name = chart.creation.__name__
        additions["creation"] = create_model(creation_name, __base__=chart.creation, **extra_fields)
    return chart.extend(**additions)


def serialize_fields(data: BaseModel, names: Iterable[str]) -> dict[str, Any]:
    """Return the fields `names` of `data` as JSON values."""
    selected_names = set(names)
    return get_codec(type(data)).dump_values(data, selected_names) if selected_names else {}


def get_extra_field_names(chart: Chart[Any], built_in_model: type[BaseModel]) -> list[str]:
    """Return the data fields that the application has added to `chart`'s `built_in_model`."""
    return [name for name in chart.model.model_fields if name not in built_in_model.model_fields]


def validate_extra_keys(payload: BaseModel, allowed_names: Collection[str], path: str = "") -> None:
    """Raise `Refuse` if `payload` has an undeclared key that is not among `allowed_names`.

    `path` is the location of `payload` in its event's data, such as `tasks.news.`.
    """
    for key in payload.model_extra or ():
        if key not in allowed_names:
            suggestion = format_suggestion(key, [*type(payload).model_fields, *allowed_names])
            raise Refuse(f"{path}{key}: there is no such field. {suggestion}")
