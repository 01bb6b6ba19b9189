nodes:
  - id: files
    run: git ls-files
    output: lines
  - id: review
    agent: oracle
    when: size(nodes.files.output) > 0
