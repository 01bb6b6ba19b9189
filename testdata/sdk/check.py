"""Check our requests, and the Gemini stream fixtures, against the vendors' own SDK types.

usage: check.py REQUESTS_FOLDER   (the suite fills it when ZUNO_TEST_REQUESTS names it)

A file named DIALECT+NAME.json is held to that vendor's own SDK, if it is here.
"""

import json
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as gemini
from groq.types.chat import CompletionCreateParams as GroqParams
from mistralai.client.models import ChatCompletionStreamRequest as MistralRequest
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

ADAPTERS: dict[str, TypeAdapter[Any]] = {
    "completions": TypeAdapter(CompletionCreateParamsStreaming),
    "responses": TypeAdapter(ResponseCreateParamsStreaming),
    "messages": TypeAdapter(MessageCreateParamsStreaming),
    "groq": TypeAdapter(GroqParams),
    "mistral": TypeAdapter(MistralRequest),
}
# Fields of compatible servers, and those that only the API version that we send accepts.
BEYOND_THE_TYPES = {
    "completions": {"enable_thinking", "reasoning", "thinking", "thinking_budget"},
    "messages": {"temperature", "top_p"},
}


def exhaust(value: object) -> None:
    """Pydantic validates an `Iterable` field only as it is read."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, Iterator)):
        for item in value:
            exhaust(item)


def check_gemini(body: dict[str, Any]) -> None:
    for content in [*body.pop("contents"), body.pop("systemInstruction")]:
        gemini.Content.model_validate_json(json.dumps(content))
    gemini.GenerateContentConfig.model_validate(body.pop("generationConfig") | body)


def check(dialect: str, path: str, body: dict[str, Any]) -> str:
    api = dialect if dialect in ADAPTERS else path.rsplit("/", 1)[1]
    if api not in ADAPTERS:
        check_gemini(body)
        return "gemini"
    accepted = dict(ADAPTERS[api].validate_python(body))
    exhaust(accepted)
    if unknown := body.keys() - accepted.keys() - BEYOND_THE_TYPES.get(api, set()):
        raise ValueError(f"{api} has no fields {unknown}")
    return api


def main() -> None:
    # google-genai only warns of an enum value that it does not know.
    warnings.simplefilter("error", UserWarning)
    checked: Counter[str] = Counter()
    for file in sorted(Path(sys.argv[1]).glob("*.json")):
        for request in json.loads(file.read_text()):
            checked[check(file.name.split("+")[0], request["path"], request["body"])] += 1
    for stream in (Path(__file__).parent.parent / "streams").glob("gemini-*.sse"):
        for event in stream.read_text().split("data: ")[1:]:
            gemini.GenerateContentResponse.model_validate_json(event)
            checked["gemini events"] += 1
    print("accepted by the SDK types:", dict(checked))
    if len(checked) != len(ADAPTERS) + 2:
        sys.exit("some API has nothing to check")


if __name__ == "__main__":
    main()
