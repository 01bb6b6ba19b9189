"""`zuno lsp`, driven by a client that others wrote. `ZUNO_TEST_BIN` names the binary."""

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

AGENT = ".zuno/agent/reviewer.md"
FLOW = ".zuno/workflow/w.yaml"
LAYER = ".zuno/zuno.jsonc"

NODES = """\
inputs:
  base: { type: string, default: main }
nodes:
  - id: files
    run: git ls-files
    output: lines
  - id: second-look
    agent: explorer
  - id: judge
    agent: reviewer
    dependsOn: [files]
    output:
      type: object
      properties: { verdict: { enum: [ship, hold] }, notes: { type: string } }
      required: [verdict]
"""
LAST = NODES + "  - id: last\n    agent: oracle\n"

line_ends = pytest.mark.parametrize("end", ["\n", "\r\n"])


@line_ends
async def test_findings_follow_unsaved_text_and_are_right_after_emoji(editor, end):
    cases = {
        LAYER: '{\n  // 🦀\n  "agents": { "a": { "description": "🦀é👩‍💻", "mode": "sub" } }\n}',
        FLOW: "# 🦀\nnodes:\n  - { prompt: 🦀🦀, id: a, agent: orcale }\n",
        AGENT: '---\ndescription: 🦀\ntools: [read, "🦀", Grep]\n---\nReview.\n',
    }
    for name, text in cases.items():
        editor.type(name, text.replace("\n", end))
    assert await editor.findings(LAYER) == [("invalid-value", '"sub"')]
    assert await editor.findings(FLOW) == [("unknown-agent", "orcale")]
    assert await editor.findings(AGENT) == [("unknown-tool", '"🦀"'), ("unknown-tool", "Grep")]

    editor.type(FLOW, cases[FLOW].replace("orcale", "oracle"))
    assert await editor.findings(FLOW) == []
    assert not (editor.root / FLOW).exists()


async def test_a_buffer_changes_the_findings_of_other_layers_until_it_is_closed(editor):
    editor.save(FLOW, NODES)
    editor.type(AGENT, "---\nmode: primary\n---\nReview.\n")
    assert await editor.findings(FLOW) == [("primary-only-agent", "reviewer")]
    editor.close(AGENT)
    assert await editor.findings(FLOW) == []


async def test_a_test_file_is_checked_against_the_unsaved_workflow(editor):
    test = ".zuno/test/t.yaml"
    editor.save(FLOW, NODES)
    editor.type(
        test,
        "workflow: w\ngiven:\n  judge: { output: { verdict: ship } }\n"
        "expect:\n  - nodes.fiels.status == 'completed'\n",
    )
    assert await editor.findings(test) == [("unknown-name", "fiels")]
    editor.type(FLOW, NODES.replace("ship", "release"))
    assert await editor.findings(test) == [("invalid-stand-in", "ship"), ("unknown-name", "fiels")]


async def test_a_project_below_the_workspace_is_checked_and_other_files_are_left_alone(editor):
    editor.type("service/zuno.json", '{ "preset": "nightly" }')
    at = editor.type("package.json", '{ "‸')
    assert await editor.findings("service/zuno.json") == [("unknown-preset", '"nightly"')]
    assert await editor.findings("package.json") == []
    assert await editor.ask("completion", types.CompletionParams(**at)) is None


@line_ends
@pytest.mark.parametrize(
    "name, before, after",
    [
        (
            LAYER,
            '{ /* 🦀 */ "small_model": "acme/‸smal" }',
            '{ /* 🦀 */ "small_model": "acme/small" }',
        ),
        (
            FLOW,
            "nodes:\n  - { prompt: 🦀, id: a, agent: ‸orcale }\n",
            "nodes:\n  - { prompt: 🦀, id: a, agent: oracle }\n",
        ),
        (
            AGENT,
            "---\ndescription: 🦀\n‸shell: deny\n---\nReview.\n",
            "---\ndescription: 🦀\npermission:\n  rules:\n    shell: deny\n---\nReview.\n",
        ),
    ],
)
async def test_a_quick_fix_repairs_its_finding(editor, end, name, before, after):
    at = editor.type(name, before.replace("\n", end))
    cursor = types.Range(at["position"], at["position"])
    params = types.CodeActionParams(at["text_document"], cursor, types.CodeActionContext([]))
    [action] = await editor.ask("codeAction", params)
    edits = action.edit.changes[editor.uri(name)]
    assert editor.edited(name, edits) == after.replace("\n", end)


@line_ends
@pytest.mark.parametrize(
    "name, text, label, result, absent",
    [
        (LAYER, '{ "snapshot": true, "bud‸" }', "budget", '"budget" }', "snapshot"),
        (LAYER, '{\n  "budget": {\n    ‸\n', "maxCost", '    "maxCost": \n', "budget"),
        (LAYER, '{ /* 🦀 */ "small_model": "acme/‸" }', "acme/small", '"acme/small" }', "oracle"),
        (LAYER, '{\n  "preset": "fr‸\n  "snapshot": true\n}', "frugal", '"frugal"\n', "acme"),
        (LAYER, '{ "default_agent": ‸ }', "build", ': "build" }', "reviewer"),
        (LAYER, '{ "snapshot": ‸ }', "false", ": false }", "build"),
        (LAYER, '{ "presets": { "x": { "agents": { "‸" } } } }', "reviewer", '"reviewer"', "model"),
        (AGENT, "---\nmode: all\nto‸\n---\nReview.\n", "tools", "\ntools: \n", "mode"),
        (AGENT, "---\nmode: ‸\n", "subagent", "mode: subagent\n", "tools"),
        (AGENT, "---\ntools: [read, ‸\n---\n", "grep", "[read, grep\n", "read"),
        (AGENT, "---\npermission:\n  rules:\n    ‸\n---\n", "edit", "    edit: \n", "write"),
        (FLOW, "‸", "nodes", "nodes: ", "model"),
        (FLOW, NODES + "  - ‸", "id", "  - id: ", "inputs"),
        (FLOW, NODES + "  - id: b\n    ag‸\n  - id: c\n", "agent", "    agent: \n", "id"),
        (FLOW, NODES + "  - { prompt: 🦀, agent: re‸ }", "reviewer", "agent: reviewer }", "build"),
        (FLOW, LAST + "    dependsOn: [files, ‸]", "judge", "[files, judge]", "last"),
        (FLOW, LAST + "    dependsOn:\n      - ‸\n", "judge", "- judge\n", "last"),
        (FLOW, LAST + "    when: ‸", "inputs", "when: inputs", "item"),
        (FLOW, LAST + "    when: inputs.‸", "base", "inputs.base", "files"),
        (FLOW, LAST + "    when: size(nodes.‸", "files", "size(nodes.files", "base"),
        (FLOW, LAST + "    when: nodes.se‸", "second-look", "nodes['second-look']", "base"),
        (FLOW, LAST + "    when: nodes.files.‸", "exitCode", "files.exitCode", "verdict"),
        (
            FLOW,
            LAST + "    when: \"'🦀' != nodes.judge.output.v‸ && true\"",
            "verdict",
            "output.verdict && true",
            "status",
        ),
        (
            FLOW,
            LAST + "    when: >-\n      nodes.files.output.exists(f, f.‸\n    prompt: x\n",
            "startsWith",
            "f.startsWith\n",
            "join",
        ),
        (FLOW, LAST + "    when: nodes.‸", "judge", "nodes.judge", "last"),
        (FLOW, LAST + "    when: nodes.judge.output.verdict == '‸'", "ship", "== 'ship'", "notes"),
        (FLOW, LAST + "    dependsOn: ‸", "judge", "dependsOn: [judge]", "last"),
        (FLOW, LAST + "    ‸", "prompt", "prompt: ", "run"),
        # Another line is broken as well.
        (
            FLOW,
            NODES.replace("[files]", "[files") + "  - agent: ‸",
            "reviewer",
            "agent: reviewer",
            "build",
        ),
        (
            FLOW,
            LAST.replace("run: git", "run git") + "    when: nodes.judge.output.‸",
            "notes",
            "output.notes",
            "base",
        ),
    ],
)
async def test_completion(editor, end, name, text, label, result, absent):
    at = editor.type(name, text.replace("\n", end))
    items = await editor.ask("completion", types.CompletionParams(**at))
    by_label = {item.label: item for item in items}
    assert label in by_label and absent not in by_label
    assert result.replace("\n", end) in editor.edited(name, [by_label[label].text_edit])


@pytest.mark.parametrize(
    "name, text, word, parts",
    [
        (
            FLOW,
            "nodes:\n  - { prompt: 🦀, agent: revi‸ewer }",
            "reviewer",
            ["acme/large, reasoning high", "presets.daily.agents.reviewer"],
        ),
        (FLOW, LAST + "    dependsOn: [ju‸dge]", "judge", ["acme/large", '"ship" | "hold"']),
        (
            FLOW,
            LAST + "    when: nodes.judge.output.no‸tes == ''",
            "notes",
            ["is string, and may be absent"],
        ),
        (
            FLOW,
            LAST + "    when: size(nodes.files.out‸put) > 0\n  - [",
            "output",
            ["list of string"],
        ),
        (LAYER, '{ "small_model": "acme/la‸rge"', "large", ["reasoning: "]),
        (LAYER, '{ "snap‸shot" }', '"snapshot"', ["checkpoints"]),
    ],
)
async def test_hover(editor, name, text, word, parts):
    hover = await editor.ask("hover", types.HoverParams(**editor.type(name, text)))
    assert editor.marked(name, hover.range) == word
    assert hover.contents.kind == types.MarkupKind.PlainText
    for part in parts:
        assert part in hover.contents.value


async def test_hover_shows_the_route_of_an_unsaved_layer(editor):
    editor.type(LAYER, '{ "preset": "frugal" }')
    at = editor.type(FLOW, NODES.replace("reviewer", "‸reviewer"))
    assert "acme/small" in (await editor.ask("hover", types.HoverParams(**at))).contents.value


@pytest.mark.parametrize("broken", ["", "  - id: [\n"])
async def test_definition_and_references(editor, broken):
    def places(locations):
        return [(editor.name(one.uri), one.range.start.line) for one in locations]

    at = editor.type(FLOW, NODES.replace("reviewer", "‸reviewer") + broken)
    assert places(await editor.ask("definition", types.DefinitionParams(**at))) == [(AGENT, 1)]
    params = types.ReferenceParams(types.ReferenceContext(False), **at)
    assert places(await editor.ask("references", params)) == [
        ("zuno.json", 6),
        ("zuno.json", 14),
        (FLOW, 9),
    ]

    at = editor.type(FLOW, LAST + "    when: size(nodes.fi‸les.output) > 0\n" + broken)
    assert places(await editor.ask("definition", types.DefinitionParams(**at))) == [(FLOW, 3)]
    params = types.ReferenceParams(types.ReferenceContext(True), **at)
    assert places(await editor.ask("references", params)) == [(FLOW, 3), (FLOW, 10), (FLOW, 17)]


@line_ends
async def test_renaming_a_node_leaves_its_namesake_in_another_group(editor, end):
    text = """\
nodes:
  - id: one
    repeat: { until: "'🦀' != '' && nodes.@.exitCode == 0", max: 2 }
    nodes:
      - { id: "@", run: echo test }
      - { id: after, run: x, dependsOn: [@], stdin: "nodes['@'].output" }
  - id: two
    nodes: [{ id: test, run: x }, { id: after, run: x, dependsOn: [test] }]
""".replace("\n", end)
    at = editor.type(FLOW, text.replace("@", "te‸st", 1).replace("@", "test"))
    edit = await editor.ask("rename", types.RenameParams(new_name="verify", **at))
    assert editor.edited(FLOW, edit.changes[editor.uri(FLOW)]) == text.replace("@", "verify")


async def test_a_block_that_starts_with_a_quote_keeps_its_positions(editor):
    editor.type(FLOW, LAST + "    when: >-\n      'x' in nodes.files.outpt\n")
    assert await editor.findings(FLOW) == [("unknown-name", "outpt")]


async def test_an_agent_can_be_renamed_from_its_own_file(editor):
    at = editor.type(AGENT, editor.text(AGENT).replace("Review.", "‸Review."))
    prepared = await editor.ask("prepareRename", types.PrepareRenameParams(**at))
    assert prepared.placeholder == "reviewer"


async def test_renaming_an_agent_reaches_every_layer_and_its_file(editor):
    editor.save(LAYER, '{ "permission": { "rules": { "task": { "reviewer": "allow" } } } }')
    at = editor.type(FLOW, NODES.replace("reviewer", "‸reviewer"))
    edit = await editor.ask("rename", types.RenameParams(new_name="critic", **at))
    *changes, move = edit.document_changes
    names = [editor.name(change.text_document.uri) for change in changes]
    assert sorted(names) == [FLOW, LAYER, "zuno.json"]
    for name, change in zip(names, changes):
        assert editor.edited(name, change.edits) == editor.text(name).replace("reviewer", "critic")
    assert (editor.name(move.old_uri), editor.name(move.new_uri)) == (
        AGENT,
        ".zuno/agent/critic.md",
    )


@pytest.mark.parametrize(
    "text, new, cause",
    [
        (NODES.replace("explorer", "‸explorer"), "scout", "built in"),
        (NODES.replace("[files]", "[‸files]"), "judge", "taken"),
        (NODES.replace("[files]", "[‸files]"), "a: b", "only letters"),
        (NODES + "output: nodes.‸files.output", "all-files", "without `-`"),
        (LAST.replace("[files]", "[‸files]") + "    when: nodes.files. ==", "all", "expression at"),
        (NODES.replace("reviewer", "‸reviewer"), "secret-critic", "only one of the two"),
        (NODES.replace("[files]", "[‸files]") + "  - [", "list", "does not parse"),
    ],
)
async def test_a_rename_that_would_break_something_is_refused(editor, text, new, cause):
    editor.save(LAYER, '{ "permission": { "rules": { "task": { "secret-*": "deny" } } } }')
    with pytest.raises(JsonRpcException, match=cause):
        await editor.ask("rename", types.RenameParams(new_name=new, **editor.type(FLOW, text)))


@pytest.mark.parametrize("name", ["zuno.json", AGENT, FLOW])
async def test_a_file_can_be_typed_from_its_start(editor, name):
    editor.save(FLOW, LAST + "    when: \"size(nodes.files.output) > 0 && 'é🦀' != ''\"\n")
    whole = editor.text(name)
    for length in range(0, len(whole), 7):
        at = editor.type(name, whole[:length] + "‸")
        await editor.ask("completion", types.CompletionParams(**at))
        await editor.ask("hover", types.HoverParams(**at))
    editor.type(name, whole)
    assert await editor.findings(name) == []
