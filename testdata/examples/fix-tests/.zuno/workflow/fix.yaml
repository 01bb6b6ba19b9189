nodes:
  - id: attempt
    repeat: { until: nodes.test.exitCode == 0, max: 3 }
    nodes:
      - { id: fix, agent: fixer, prompt: Make the tests pass. }
      - { id: test, run: sh test.sh, dependsOn: [fix], continueOnError: true }
