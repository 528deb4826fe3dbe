"""The plainest value that a tool's JSON schema allows. Patterns and formats are not followed."""

from typing import Any

from ._request import Schema

_MAX_DEPTH = 16


def example_for(schema: Schema) -> Any:
    return _example(schema, root=schema, depth=0)


def _example(schema: Schema | bool, root: Schema, depth: int) -> Any:
    if isinstance(schema, bool) or depth > _MAX_DEPTH:
        return None

    def inner(part: Schema) -> Any:
        return _example(part, root, depth + 1)

    if "$ref" in schema:
        target = root
        for key in schema["$ref"].split("/")[1:]:
            target = target[key]
        return inner(target)
    if "const" in schema:
        return schema["const"]
    if schema.get("enum"):
        return schema["enum"][0]
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        # Null ends a recursive schema.
        return None if {"type": "null"} in options else inner(options[0])

    kind = schema.get("type", "object" if "properties" in schema else "string")
    # Gemini spells its types in capitals.
    match (kind if isinstance(kind, str) else kind[0]).lower():
        case "object":
            properties = schema.get("properties") or {}
            return {name: inner(properties.get(name, {})) for name in schema.get("required") or ()}
        case "array":
            leading = [inner(item) for item in schema.get("prefixItems", ())]
            missing = int(schema.get("minItems", 0)) - len(leading)
            return leading + [inner(schema.get("items", {})) for _ in range(missing)]
        case "integer":
            return int(_number(schema))
        case "number":
            return _number(schema)
        case "boolean":
            return False
        case "null":
            return None
        case _:
            return "example".ljust(int(schema.get("minLength", 0)), "x")[: schema.get("maxLength")]


def _number(schema: Schema) -> float:
    low: float | None = schema.get("minimum", schema.get("exclusiveMinimum"))
    high: float | None = schema.get("maximum", schema.get("exclusiveMaximum"))
    if low is not None and high is not None:
        return (low + high) / 2
    if low is not None:
        return low + 1
    return 1 if high is None else high - 1
