"""An editor with a small project, on the client of pytest-lsp."""

import asyncio
import json
import os
import re
from pathlib import Path

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.uris import to_fs_path

CONFIG = {
    "model": "acme/large",
    "preset": "daily",
    "presets": {
        "daily": {"agents": {"reviewer": {"model": "acme/large", "reasoning": "high"}}},
        "frugal": {"agents": {"reviewer": "acme/small"}},
    },
    "provider": {
        "acme": {
            "options": {"baseURL": "https://llm.example/v1"},
            "models": {"large": {"reasoning": True}, "small": {}},
        }
    },
}


def position(before):
    """The protocol's position at the end of `before`, worked out apart from the server."""
    lines = re.split("\r\n|\n|\r", before)
    return types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)


def offset(text, wanted):
    ends = [end for end in range(len(text) + 1) if position(text[:end]) == wanted]
    return ends[-1]


class Editor:
    """`‸` in a text is the cursor."""

    def __init__(self, client, root):
        self.client, self.root = client, root
        self.texts, self.version = {}, 0

    def uri(self, name):
        return (self.root / name).as_uri()

    def name(self, uri):
        return str(Path(to_fs_path(uri)).relative_to(self.root))

    def save(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(text.encode())

    def text(self, name):
        if name in self.texts:
            return self.texts[name]
        return (self.root / name).read_bytes().decode()

    def type(self, name, marked):
        """Gives a buffer this text, and returns the arguments for a request at its cursor."""
        text, uri = marked.replace("‸", ""), self.uri(name)
        self.version += 1
        if name in self.texts:
            self.client.text_document_did_change(
                types.DidChangeTextDocumentParams(
                    types.VersionedTextDocumentIdentifier(self.version, uri),
                    [types.TextDocumentContentChangeWholeDocument(text)],
                )
            )
        else:
            item = types.TextDocumentItem(uri, "text", self.version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        self.texts[name] = text
        return {
            "text_document": types.TextDocumentIdentifier(uri),
            "position": position(marked.split("‸")[0]),
        }

    def close(self, name):
        del self.texts[name]
        document = types.TextDocumentIdentifier(self.uri(name))
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(document))

    async def ask(self, method, params):
        request = self.client.protocol.send_request_async(f"textDocument/{method}", params)
        return await asyncio.wait_for(request, 60)

    async def diagnostics(self, name):
        # The server sends what is due before it answers a request.
        nowhere = types.TextDocumentIdentifier(self.uri("nowhere"))
        await self.ask("hover", types.HoverParams(nowhere, types.Position(0, 0)))
        return self.client.diagnostics.get(self.uri(name), [])

    async def findings(self, name):
        """Each finding as its rule and the text that it marks."""
        found = await self.diagnostics(name)
        return [(one.code, self.marked(name, one.range)) for one in found]

    def marked(self, name, part):
        text = self.text(name)
        return text[offset(text, part.start) : offset(text, part.end)]

    def edited(self, name, edits):
        text = self.text(name)
        spans = [(offset(text, e.range.start), offset(text, e.range.end), e) for e in edits]
        for start, end, edit in sorted(spans, key=lambda span: -span[0]):
            text = text[:start] + edit.new_text + text[end:]
        return text


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "a project é"
    (root / ".git").mkdir(parents=True)
    return root


@pytest_lsp.fixture(
    config=pytest_lsp.ClientServerConfig([os.environ["ZUNO_TEST_BIN"], "lsp", "--isolated"])
)
async def client(lsp_client: pytest_lsp.LanguageClient, root):
    capabilities = pytest_lsp.client_capabilities("neovim")
    await lsp_client.initialize_session(
        types.InitializeParams(capabilities, root_uri=root.as_uri())
    )
    yield
    await lsp_client.shutdown_session()


@pytest.fixture
def editor(client, root):
    editor = Editor(client, root)
    editor.save("zuno.json", json.dumps(CONFIG, indent=2))
    editor.save(
        ".zuno/agent/reviewer.md", "---\ndescription: Reviews.\nmode: subagent\n---\nReview.\n"
    )
    return editor
