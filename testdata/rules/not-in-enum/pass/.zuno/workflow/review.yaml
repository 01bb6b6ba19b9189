nodes:
  - id: verdict
    agent: oracle
    output:
      type: object
      properties: { verdict: { enum: [approve, reject] } }
      required: [verdict]
    assert: output.verdict == 'approve'
