"""Converts one pydantic model between input, committed data and stored JSON.

Validators run once, on input. What was committed loads unchanged in any process: a value that
would not is refused with a `DefinitionError` before it is committed.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, SchemaSerializer, SchemaValidator

from . import round_trip, storage_schema
from .annotations import is_model, walk_fields
from .errors import DefinitionError
from .storage_schema import Schema, walk_schema
from .values import EMPTY, SCALARS, Json, encode_json, freeze_value

_EMPTY_FACTORIES = (list, dict, set, frozenset, tuple)
_MAX_UPDATE_VALIDATORS = 256


class DataCodec:
    """The validators and the serializer of one model. Get one with `get_codec`."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.field_names = tuple(model.model_fields)
        # A misspelt key is an error, unless the model says what to do with extra keys.
        self.extra: Literal["forbid"] | None = None if "extra" in model.model_config else "forbid"
        # A model may opt in to shorter rows and entries. Its defaults must then never change.
        self.omits_defaults: bool = getattr(model, "omits_defaults", False)
        self.allows_extra = model.model_config.get("extra") == "allow"
        self._update_validators: dict[tuple[str, ...], SchemaValidator] = {}

    @cached_property
    def _schema(self) -> Schema:
        return storage_schema.get_core_schema(self.model)

    @cached_property
    def _nodes(self) -> list[Schema]:
        return list(walk_schema(self._schema))

    @cached_property
    def _user_functions(self) -> list[Any]:
        return storage_schema.find_user_functions(self.model)

    @cached_property
    def has_user_functions(self) -> bool:
        return bool(self._user_functions)

    @cached_property
    def has_custom_serializers(self) -> bool:
        serializers = (node.get("serialization", EMPTY).get("function") for node in self._nodes)
        return any(serializer in self._user_functions for serializer in serializers)

    @cached_property
    def has_secrets(self) -> bool:
        return any(map(storage_schema.is_secret_schema, self._nodes))

    @cached_property
    def has_generated_defaults(self) -> bool:
        """Whether a default comes from a function, such as `uuid4`, that replay cannot repeat."""
        fields = (field.info for _, field in walk_fields(self.model) if field.info)
        factories = (info.default_factory for info in fields if info.default_factory)
        return any(item not in _EMPTY_FACTORIES and not is_model(item) for item in factories)

    @cached_property
    def _uses_event_time(self) -> bool:
        return any("now_op" in node for node in self._nodes)

    @cached_property
    def _is_strict(self) -> bool:
        return any(node.get("config", node).get("strict") for node in self._nodes)

    @cached_property
    def _has_model_validators(self) -> bool:
        return bool(self.model.__pydantic_decorators__.model_validators)

    @cached_property
    def _input_schema(self) -> Schema:
        return storage_schema.map_schema(self._schema, storage_schema.use_event_time)

    @cached_property
    def _input_validator(self) -> Any:
        if self._uses_event_time:
            return _build_validator(self._input_schema)
        return self.model.__pydantic_validator__

    @cached_property
    def _storage_schema(self) -> Schema:
        return storage_schema.build_storage_schema(self._schema, self._user_functions, False)

    @cached_property
    def _serializer(self) -> SchemaSerializer:
        return SchemaSerializer(self._storage_schema, None, False)

    @cached_property
    def _loader(self) -> SchemaValidator:
        return _build_validator(self._storage_schema)

    @cached_property
    def _constrained_loader(self) -> SchemaValidator:
        schema = storage_schema.build_storage_schema(self._schema, self._user_functions, True)
        return _build_validator(schema)

    @cached_property
    def _lossless_fields(self) -> dict[str, list[type]]:
        """The fields that need no round-trip check, each with the model classes inside it."""
        return round_trip.find_lossless_fields(self._schema, self._user_functions)

    @cached_property
    def _untyped_fields(self) -> set[str]:
        return round_trip.find_untyped_fields(self._storage_schema)

    def validate_input(self, values: Json, now: datetime | None) -> Any:
        """Return JSON `values` as the model, with all its validators. Raises `ValidationError`."""
        validator, context = self._input_validator, now if self._uses_event_time else None
        if self._is_strict:  # in Python mode a strict model refuses a date that is text
            text = encode_json(values)
            return validator.validate_json(text, extra=self.extra, by_name=True, context=context)
        return validator.validate_python(values, extra=self.extra, by_name=True, context=context)

    def dump_values(self, data: Any, names: set[str] | None = None) -> dict[str, Any]:
        """Return `data`, or only the fields in `names`, as JSON values."""
        values: dict[str, Any] = self._serializer.to_python(
            data, mode="json", include=names, round_trip=True, by_alias=False, warnings=False
        )
        return values

    def dump_stored_values(self, data: Any, names: set[str] | None = None) -> dict[str, Any]:
        """As `dump_values`, without defaults if the model omits them. `names` are all present."""
        if not self.omits_defaults:
            return self.dump_values(data, names)
        values: dict[str, Any] = self._serializer.to_python(
            data, mode="json", include=names, exclude_defaults=True, by_alias=False, warnings=False
        )
        if names and len(values) < len(names):
            values |= {name: self.omitted_values[name] for name in sorted(names - values.keys())}
        return values

    @cached_property
    def omitted_values(self) -> dict[str, Any]:
        """The JSON value that each field has when stored data lacks it."""
        return self.dump_values(self.model.model_construct()) if self.omits_defaults else {}

    def dump_json(self, data: Any) -> str:
        text = self._serializer.to_json(data, round_trip=True, by_alias=False, warnings=False)
        return text.decode()

    def load_json(self, text: str | bytes, check_constraints: bool = False) -> Any:
        """Return stored JSON as the model, without its validators. Raises `ValidationError`."""
        loader = self._constrained_loader if check_constraints else self._loader
        return freeze_value(loader.validate_json(text, extra=self.extra))

    def load_fields(self, values: Json) -> Any:
        """Return a model with those of `values` that load, and defaults or None for the rest."""

        def make_optional(name: str, field: Schema) -> Schema:
            inner = field["schema"]
            if inner["type"] != "default":
                inner = {"type": "default", "schema": inner, "default": None}
            return field | {"schema": inner | {"on_error": "default"}}

        schema = storage_schema.map_root_fields(self._storage_schema, make_optional)
        return freeze_value(
            _build_validator(schema).validate_json(encode_json(values), extra="ignore")
        )

    def apply_changes(self, data: Any, changes: Mapping[str, Any], now: datetime | None) -> Any:
        """Return `data` with `changes`, which alone are validated. Raises `ValidationError`."""
        names = tuple(changes)
        validator = self._update_validators.get(names) or self._build_update_validator(names)
        old_values = data.__dict__
        if len(old_values) != len(self.field_names) or self.allows_extra:
            old_values = self.get_values(data)
        context = now if self._uses_event_time else None
        new_data = validator.validate_python(
            {**old_values, **changes}, extra=self.extra, by_name=True, context=context
        )
        if self._has_model_validators:
            names += self._find_derived_fields(old_values, new_data, names)
        new_values = new_data.__dict__
        for name in names:
            if (
                type(new_values.get(name, EMPTY)) not in SCALARS
                or name not in self._lossless_fields
            ):
                return self.prepare_commit(new_data, names)
        return new_data

    def find_common_fields(self, other: type[BaseModel]) -> set[str]:
        """Return the fields that this model and `other` inherit from the same class."""
        common_bases = (base for base in other.__mro__ if issubclass(self.model, base))
        return {name for base in filter(is_model, common_bases) for name in base.model_fields}

    def validate_fields(self, values: Json, validated: Collection[str], now: datetime) -> Any:
        """Return a model of `values`, in which the `validated` fields are taken as they are."""
        names = tuple(name for name in self.field_names if name not in validated)
        validator = self._update_validators.get(names) or self._build_update_validator(names)
        context = now if self._uses_event_time else None
        return validator.validate_python(values, extra=self.extra, by_name=True, context=context)

    def _build_update_validator(self, names: tuple[str, ...]) -> SchemaValidator:
        def pass_unchanged(name: str, field: Schema) -> Schema:
            if name in names:
                return {key: value for key, value in field.items() if key != "validation_alias"}
            return {"type": "model-field", "schema": {"type": "any"}}

        if len(self._update_validators) > _MAX_UPDATE_VALIDATORS:
            self._update_validators.clear()
        schema = storage_schema.map_root_fields(self._input_schema, pass_unchanged)
        validator = self._update_validators[names] = _build_validator(schema)
        return validator

    def _find_derived_fields(
        self, old_values: Json, new_data: Any, changed_names: Collection[str]
    ) -> tuple[str, ...]:
        """Return the other fields that a model validator has derived from the changed ones.

        A field that it alters even when nothing changes was converted twice, and is restored.
        """
        new_values = new_data.__dict__
        altered_names = [
            name
            for name in self.field_names
            if name not in changed_names and new_values[name] is not old_values[name]
        ]
        if altered_names:
            validator = self._update_validators.get(()) or self._build_update_validator(())
            with suppress(ValidationError):
                baseline = validator.validate_python(dict(old_values)).__dict__
                new_values |= {
                    n: old_values[n] for n in altered_names if baseline[n] != old_values[n]
                }
        return tuple(altered_names)

    def get_values(self, data: Any) -> dict[str, Any]:
        """Return the fields and extra keys of `data`, without cached properties."""
        fields = data.__dict__
        return {name: fields[name] for name in self.field_names} | (data.__pydantic_extra__ or {})

    def prepare_commit(self, data: Any, names: Collection[str] | None = None) -> Any:
        """Freeze the fields in `names`, or all, and prove that they load as they are.

        Raises `DefinitionError` for a field that would load with another value.
        """
        values = data.__dict__
        if names is not None and all(map(self._is_known_lossless, names)):
            for name in names:
                values[name] = freeze_value(values[name])
            return data
        try:
            loaded = self.load_json(self.dump_json(data))
        except (ValidationError, PydanticSerializationError) as error:
            failed_names = self.field_names
            if isinstance(error, ValidationError):
                failed_names = tuple(
                    str(detail["loc"][0]) for detail in error.errors() if detail["loc"]
                )
            raise self._build_round_trip_error(failed_names) from None
        changed_names = [
            name
            for name in self.field_names
            if (names is None or name in names)
            and loaded.__dict__[name] != values[name]
            and not (
                name in self._untyped_fields
                and round_trip.is_json_form(loaded.__dict__[name], values[name])
            )
        ]
        if changed_names:
            raise self._build_round_trip_error(sorted(changed_names))
        if names is not None:  # unchanged fields keep their identity, which makes the diff cheap
            loaded.__dict__ |= {n: values[n] for n in self.field_names if n not in names}
        return loaded

    def _is_known_lossless(self, name: str) -> bool:
        classes = self._lossless_fields.get(name)
        # An instance of a subclass would lose its own fields.
        return classes is not None and not any(map(type.__subclasses__, classes))

    def _build_round_trip_error(self, names: Collection[str]) -> DefinitionError:
        error = (
            f"the value of {', '.join(dict.fromkeys(names))} would not load from JSON as it is. "
            "Declare the value's own type, and give a union of similar types a discriminator."
        )
        return DefinitionError(self.model.__name__, [error])


def _build_validator(schema: Schema) -> SchemaValidator:
    # Without the last argument, pydantic would reuse each class's own validator.
    return SchemaValidator(schema, None, False)


get_codec: Callable[[type[BaseModel]], DataCodec] = lru_cache(maxsize=2048)(DataCodec)
