"""Runs one attempt in deepagents.

Reads a request as JSON on stdin, works in the current folder, and prints events in the shape of
Claude Code's stream-json, which skilltest reads already.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

try:
    from deepagents import create_deep_agent
    from deepagents.backends.filesystem import FilesystemBackend
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, ToolMessage
except ImportError as error:
    sys.exit(f"{error}: run `pip install deepagents` for {sys.executable}, or set `python`")

Json = dict[str, Any]


def emit(**event: object) -> None:
    print(json.dumps(event, default=str), flush=True)


def chat_model(request: Json) -> BaseChatModel:
    options = {"model": request["model"], "max_tokens": request["max_tokens"]}
    if request["temperature"] is not None:
        options["temperature"] = request["temperature"]
    model: BaseChatModel
    if request["provider"] == "vertex":
        from langchain_google_vertexai.model_garden import (  # type: ignore[import-not-found]
            ChatAnthropicVertex,
        )

        project = os.environ["ANTHROPIC_VERTEX_PROJECT_ID"]
        model = ChatAnthropicVertex(project=project, location=request["region"], **options)
    elif request["provider"] == "openai":
        from langchain_openai import ChatOpenAI

        # A local server needs no key, but the library insists on one.
        os.environ.setdefault("OPENAI_API_KEY", "unused")
        model = ChatOpenAI(**options)
    else:
        from langchain_anthropic import ChatAnthropic

        model = ChatAnthropic(**options)
    return model


def move_into(source: Path, folder: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, folder, dirs_exist_ok=True, copy_function=os.replace)
        shutil.rmtree(source)


@contextmanager
def file_system(request: Json) -> Iterator[tuple[Path, str]]:
    """The backend's root and the folder of skills in it, laid out as the case's mounts ask."""
    workspace = Path.cwd()
    skills = workspace / request["skills"]
    mounts = request["mounts"]
    if mounts is None:
        yield workspace, f"/{request['skills']}/"
        return
    root = Path(request["scratch"], "root")
    home, mounted, alias = (
        root / mounts[key].lstrip("/") for key in ("workspace", "skills", "alias")
    )
    move_into(skills, mounted)
    if not any(skills.parent.iterdir()):
        skills.parent.rmdir()
    home.mkdir(parents=True)
    for entry in workspace.iterdir():
        if entry.name != ".git":
            entry.rename(home / entry.name)
    yield root, f"{mounts['skills']}/"
    move_into(mounted, skills)
    for folder in (home, alias, root):
        for parent, _, _ in os.walk(folder, topdown=False):
            if not os.listdir(parent):
                os.rmdir(parent)
        move_into(folder, workspace)


def report_answer(message: AIMessage) -> None:
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    calls = [
        {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]}
        for call in message.tool_calls
    ]
    usage = None
    if counted := message.usage_metadata:
        details = counted.get("input_token_details", {})
        read, written = details.get("cache_read") or 0, details.get("cache_creation") or 0
        usage = {
            "input_tokens": counted["input_tokens"] - read - written,
            "output_tokens": counted["output_tokens"],
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }
    emit(type="assistant", message={"content": [*text, *calls], "usage": usage})


def report_result(message: ToolMessage) -> None:
    failed = message.status == "error" or message.text.startswith("Error")
    result = {"tool_use_id": message.tool_call_id, "content": message.text, "is_error": failed}
    emit(type="user", message={"content": [{"type": "tool_result", **result}]})


def converse(request: Json, root: Path, skills: str) -> AIMessage | None:
    """Reports every step, those of subagents too, and returns the main agent's last answer."""
    agent = create_deep_agent(
        model=chat_model(request),
        backend=FilesystemBackend(root_dir=root, virtual_mode=True),
        skills=[skills],
        system_prompt=request["system"],
    )
    task: Any = {"messages": [{"role": "user", "content": request["prompt"]}]}
    updates: Iterator[Any] = agent.stream(task, stream_mode="updates", subgraphs=True)
    last, turns = None, 0
    for namespace, update in updates:
        for node in ("model", "tools"):
            states = update.get(node) or []
            for state in states if isinstance(states, list) else [states]:
                for message in state.get("messages", []):
                    if isinstance(message, ToolMessage):
                        report_result(message)
                    elif isinstance(message, AIMessage):
                        report_answer(message)
                        turns += 1
                        last = last if namespace else message
                        if message.tool_calls and turns == request["max_turns"]:
                            raise RuntimeError(f"not done after {turns} turns (`max_turns`)")
    return last


def main() -> None:
    request = json.load(sys.stdin)
    emit(type="system", subtype="init", model=request["model"], version=version("deepagents"))
    try:
        with file_system(request) as (root, skills):
            last = converse(request, root, skills)
    except Exception as error:  # noqa: BLE001 (whatever went wrong, skilltest must hear of it)
        if status := getattr(error, "status_code", None):
            emit(type="assistant", error=str(error), api_error_status=status)
        emit(type="result", is_error=True, result=f"{type(error).__name__}: {error}")
        sys.exit(1)
    metadata = last.response_metadata if last else {}
    stop = metadata.get("stop_reason") or metadata.get("finish_reason")
    if stop in ("max_tokens", "length"):
        emit(type="result", is_error=True, result="the answer was cut off at `max_tokens`")
    else:
        stop = "refusal" if stop == "content_filter" else stop
        emit(type="result", result=last.text if last else "", stop_reason=stop)


main()
