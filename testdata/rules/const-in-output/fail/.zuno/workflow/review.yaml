nodes:
  - id: verify
    agent: oracle
    output:
      type: object
      properties: { passed: { const: true } }
      required: [passed]
