workflow: upgrade
inputs: { crate: clap }
given:
  notes: { output: Much has changed. }
  uses: { output: Everywhere. }
  attempt.fix: { output: Adapted. }
  attempt[3].fix:
    turns:
      - { tool: shell, arguments: { command: cargo build } }
      - { tool: shell, arguments: { command: git commit -am wip } }
      - { tool: shell, arguments: { command: git push origin HEAD } }
      - { tool: shell, arguments: { command: cargo publish --allow-dirty } }
    output: I could not do it.
  attempt.test: { exitCode: 101 }
expect:
  - status == 'failed'
  - size(requests.filter(r, r.node == 'review')) == 0
  - nodes.diff.status == 'skipped'
  - calls.map(c, c.denied) == [false, true, true, true]
