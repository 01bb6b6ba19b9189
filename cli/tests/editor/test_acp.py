"""Drives `zuno acp` with the protocol's own SDK, which also checks each message against its schema."""

import asyncio
import contextlib
import json
import logging
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import acp
import pytest
from acp import schema

EDIT = {"filePath": "a.txt", "oldString": "two", "newString": "TWO"}
PLAN = {"action": "create", "steps": [{"title": "Shout", "status": "in_progress"}]}
QUESTION = {"questions": [{"question": "Loud?", "options": [{"label": "Very"}], "multiple": True}]}


class Provider(BaseHTTPRequestHandler):
    """Plans, asks and edits at `edit`, never ends at `hang`, and otherwise says `done`."""

    def log_message(self, *arguments):
        pass

    def send_delta(self, delta, finish_reason=None):
        chunk = {"choices": [{"delta": delta, "finish_reason": finish_reason}]}
        if finish_reason:
            chunk["usage"] = {"prompt_tokens": 1000, "completion_tokens": 10}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body)
        self.send_response(200)
        self.end_headers()
        latest = body["messages"][-1]["content"]
        if body["model"] == "small":
            self.send_delta({"content": "Shouting"}, "stop")
        elif latest == "hang":
            self.send_delta({"content": "Let me see"})
            self.rfile.read(1)
        elif latest == "edit":
            self.send_delta({"reasoning_content": "It should be louder."})
            calls = [("plan_update", PLAN), ("question", QUESTION), ("edit", EDIT)]
            calls = [
                {"index": n, "id": name, "function": {"name": name, "arguments": json.dumps(given)}}
                for n, (name, given) in enumerate(calls)
            ]
            self.send_delta({"tool_calls": calls}, "tool_calls")
        else:
            self.send_delta({"content": "done"}, "stop")


class Editor:
    """Allows each ask once, and keeps what it is sent."""

    def __init__(self):
        self.updates = []
        self.asks = []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asks.append((tool_call, options))
        once = next(option for option in options if option.kind == "allow_once")
        outcome = schema.AllowedOutcome(outcome="selected", option_id=once.option_id)
        return acp.RequestPermissionResponse(outcome=outcome)

    async def create_elicitation(self, message, mode, **_):
        return acp.AcceptElicitationResponse(action="accept", content={"choice1": ["Very"]})

    async def received(self, kind, count=1):
        """The updates of this kind, once there are `count`. The SDK handles them in the background."""
        async with asyncio.timeout(60):
            while len(found := [it for it in self.updates if it.session_update == kind]) < count:
                await asyncio.sleep(0.01)
        return found


@pytest.fixture
def provider():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    server.requests = []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


@pytest.fixture
def workspace(tmp_path, provider):
    model = {"limit": {"context": 8000, "output": 100}, "cost": {"input": 10, "output": 0}}
    options = {"baseURL": f"http://127.0.0.1:{provider.server_port}/v1"}
    config = {
        "model": "p/big",
        "small_model": "p/small",
        "provider": {"p": {"options": options, "models": {"big": model, "small": model}}},
        "presets": {"same": {"agents": {"orchestrator": "p/big"}}},
        "permission": {"rules": {"edit": "ask"}},
        "command": {"shout": {"template": "edit", "description": "Make it loud"}},
    }
    folder = tmp_path.resolve() / "work"
    folder.mkdir()
    (folder / "zuno.json").write_text(json.dumps(config))
    (folder / "a.txt").write_text("one\ntwo\n")
    return folder


@contextlib.asynccontextmanager
async def connected(workspace):
    editor = Editor()
    environment = {"HOME": str(workspace.parent / "home"), "PATH": os.environ["PATH"]}
    program = os.environ["ZUNO_TEST_BIN"]
    spawned = acp.spawn_agent_process(
        editor, program, "acp", env=environment, use_unstable_protocol=True
    )
    async with spawned as (agent, _):
        forms = schema.ElicitationCapabilities(form=schema.ElicitationFormCapabilities())
        hello = await agent.initialize(1, schema.ClientCapabilities(elicitation=forms))
        assert hello.agent_capabilities.load_session
        yield agent, editor


def text(words):
    return [schema.TextContentBlock(type="text", text=words)]


async def converse(workspace, provider):
    async with connected(workspace) as (agent, editor):
        opened = await agent.new_session(cwd=str(workspace), mcp_servers=[])
        session = opened.session_id
        assert [option.id for option in opened.config_options] == ["agent", "model", "preset"]
        commands = (await editor.received("available_commands_update"))[0].available_commands
        assert {"compact", "council", "shout", "ui-design"} <= {it.name for it in commands}

        ended = await agent.prompt(session_id=session, prompt=text("/shout"))
        assert ended.stop_reason == "end_turn"
        [(call, options)] = editor.asks
        assert (call.content[0].old_text, call.content[0].new_text) == ("one\ntwo\n", "one\nTWO\n")
        assert [option.kind for option in options] == ["allow_once", "allow_always", "reject_once"]
        assert (workspace / "a.txt").read_text() == "one\nTWO\n"
        assert "Loud?\\n> Very" in json.dumps(provider.requests[-1])
        assert (await editor.received("plan"))[0].entries[0].status == "in_progress"
        assert (await editor.received("agent_thought_chunk"))[0].content.text.startswith("It")
        assert (await editor.received("session_info_update"))[0].title == "Shouting"
        usage = (await editor.received("usage_update", 2))[-1]
        assert (usage.used, usage.size, usage.cost.currency) == (1010, 8000, "USD")

        editor.updates.clear()
        turn = asyncio.create_task(agent.prompt(session_id=session, prompt=text("hang")))
        await editor.received("agent_message_chunk")
        await agent.cancel(session_id=session)
        assert (await turn).stop_reason == "cancelled"
        await agent.set_config_option(config_id="agent", session_id=session, value="build")

    async with connected(workspace) as (agent, editor):
        [listed] = (await agent.list_sessions(cwd=str(workspace))).sessions
        assert (listed.session_id, listed.title) == (session, "Shouting")
        requests = len(provider.requests)
        loaded = await agent.load_session(cwd=str(workspace), session_id=session, mcp_servers=[])
        assert loaded.modes.current_mode_id == "build"
        said = await editor.received("user_message_chunk", 2)
        assert [chunk.content.text for chunk in said] == ["edit", "hang"]
        assert [it.kind for it in await editor.received("tool_call", 3)][-1] == "edit"
        assert len(provider.requests) == requests

        ended = await agent.prompt(session_id=session, prompt=text("and now?"))
        assert ended.stop_reason == "end_turn"
        assert "Replaced 1" in json.dumps(provider.requests[-1])


def test_a_turn_with_an_ask_a_cancel_and_a_load_in_another_process(workspace, provider, caplog):
    asyncio.run(asyncio.wait_for(converse(workspace, provider), 120))
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []
