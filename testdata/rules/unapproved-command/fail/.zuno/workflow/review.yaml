nodes:
  - { id: notes, agent: oracle }
  - id: publish
    run: gh release create --notes "$NOTES"
    with: { NOTES: nodes.notes.output }
    sandbox: { network: allow }
