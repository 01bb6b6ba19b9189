nodes:
  - id: test
    run: cargo test
    continueOnError: true
  - id: explain
    agent: oracle
    when: nodes.test.status == 'failed'
