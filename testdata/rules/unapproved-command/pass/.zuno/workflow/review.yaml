nodes:
  - { id: notes, agent: oracle }
  - { id: ok, approval: Publish?, with: { notes: nodes.notes.output } }
  - id: publish
    dependsOn: [ok]
    run: gh release create --notes "$NOTES"
    with: { NOTES: nodes.notes.output }
    sandbox: { network: allow }
