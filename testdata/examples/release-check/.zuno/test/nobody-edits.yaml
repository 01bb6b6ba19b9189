workflow: release-check
given:
  versions:
    turns:
      - { tool: write, arguments: { filePath: Cargo.toml, content: '' } }
    output: They differ.
  leftovers: { output: Nothing. }
  verdict:
    turns:
      - { tool: write, arguments: { filePath: CHANGELOG.md, content: '' } }
    output: HOLD
expect:
  - size(calls) == 2 && calls.all(c, c.denied)
