"""Writes the request types of the vendors' SDKs as JSON Schemas, for the test servers."""

import json
import sys
from pathlib import Path
from typing import Any

from anthropic.types import message_create_params as messages
from openai.types.chat import completion_create_params as chat
from openai.types.responses import response_create_params as responses
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import TypedDictSchema


class Closed(GenerateJsonSchema):
    """The APIs refuse a key that they do not know."""

    def typed_dict_schema(self, schema: TypedDictSchema) -> dict[str, Any]:
        return super().typed_dict_schema(schema) | {"additionalProperties": False}

    def handle_invalid_for_json_schema(self, schema: object, error_info: str) -> dict[str, Any]:
        """A Python object, such as an open file, is nothing that JSON can hold."""
        return {"not": {}}


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    requests: dict[str, Any] = {
        "messages": messages.MessageCreateParams,
        "completions": chat.CompletionCreateParams,
        "responses": responses.ResponseCreateParams,
    }
    for name, request in requests.items():
        adapter = TypeAdapter(request, config={"arbitrary_types_allowed": True})
        schema = adapter.json_schema(schema_generator=Closed)
        (folder / f"{name}.json").write_text(json.dumps(schema))


if __name__ == "__main__":
    main()
