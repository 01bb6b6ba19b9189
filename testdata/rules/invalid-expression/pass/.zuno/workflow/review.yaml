nodes:
  - id: files
    run: git ls-files
    output: lines
  - id: review
    agent: oracle
    when: nodes.files.output.size() == 0
