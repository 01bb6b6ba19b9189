nodes:
  - id: attempt
    repeat: { until: nodes.test.exitCode == 0, max: 3 }
    nodes:
      - { id: fix, agent: fixer }
      - { id: test, run: cargo test, dependsOn: [fix] }
