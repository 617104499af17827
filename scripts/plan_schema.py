"""Writes the JSON schema of `Assignment.plan` beside the protos. `make protos` runs it."""

import json
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema

from quidpro.plan import Plan

FILE = Path(__file__).parents[1] / "protos/quidpro/v1/plan.schema.json"


class OpenSchema(GenerateJsonSchema):
    """The models refuse unknown keys, but a foreign agent must accept those that a later release adds."""

    def model_schema(self, schema):
        described = super().model_schema(schema)
        described.pop("additionalProperties", None)
        return described

    def field_title_should_be_set(self, schema):
        return False


if __name__ == "__main__":
    schema = Plan.model_json_schema(mode="serialization", schema_generator=OpenSchema)
    FILE.write_text(json.dumps({"$schema": OpenSchema.schema_dialect} | schema, indent=2) + "\n")
