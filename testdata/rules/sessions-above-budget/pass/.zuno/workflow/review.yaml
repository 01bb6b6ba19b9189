nodes:
  - { id: files, run: git ls-files, output: lines }
  - id: each
    agent: oracle
    forEach: { in: nodes.files.output, max: 50 }
