nodes:
  - id: test
    run: cargo test
  - id: explain
    agent: oracle
    when: nodes.test.status == 'failed'
