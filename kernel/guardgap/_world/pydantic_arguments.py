"""A tool's arguments where its signature uses pydantic, which is then what checks them."""

import inspect
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from guardgap._base.encoding import encode
from guardgap._world.json_schema import for_any_server


def is_pydantic(thing: object) -> bool:
    """Whether a type, a constraint or a value is one that only pydantic understands."""
    cls = thing if isinstance(thing, type) else type(thing)
    package = cls.__module__.partition(".")[0]
    return package in ("pydantic", "pydantic_core", "annotated_types") or any(
        hasattr(cls, name) for name in ("__get_pydantic_core_schema__", "__pydantic_fields__")
    )


def encode_with_models(value: object) -> bytes:
    """Encode a value as `encode` does. It may also hold pydantic's models and types."""
    try:
        return encode(value)
    except TypeError:
        return encode(msgspec.to_builtins(value, enc_hook=_dump, order="deterministic"))


def _dump(value: object) -> Any:
    if not is_pydantic(value):
        return msgspec.json.decode(encode(value))
    import pydantic

    return pydantic.TypeAdapter(type(value)).dump_python(value, mode="json", by_alias=True)


class PydanticArguments:
    """Checks arguments, with all their constraints, and builds the models among them."""

    def __init__(self, tool: str, parameters: Mapping[str, tuple[Any, Any]]) -> None:
        import pydantic

        self._parameters = dict(parameters)
        # The fields are numbered, since a model may not have one named "json" or "_id".
        fields: dict[str, Any] = {
            f"field_{number}": (
                Annotated[hint, pydantic.Field(alias=name)],
                ... if default is inspect.Parameter.empty else default,
            )
            for number, (name, (hint, default)) in enumerate(parameters.items())
        }
        config = pydantic.ConfigDict(extra="forbid")
        self._model = pydantic.create_model(tool, __config__=config, **fields)
        schema = self._model.model_json_schema()
        self.schema: dict[str, Any] = for_any_server(schema, schema)

    def bind(self, args: Mapping[str, Any]) -> dict[str, Any]:
        import pydantic

        try:
            checked = self._model.model_validate_json(encode(args), strict=True)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            raise ValueError(
                f"{first['msg']} - at `$.{'.'.join(map(str, first['loc']))}`"
            ) from None
        return dict(zip(self._parameters, vars(checked).values(), strict=True))

    def parameters(self) -> dict[str, tuple[Any, Any]]:
        return self._parameters
