nodes:
  - id: verify
    agent: oracle
    output:
      type: object
      properties: { passed: { type: boolean } }
      required: [passed]
    assert: output.passed
