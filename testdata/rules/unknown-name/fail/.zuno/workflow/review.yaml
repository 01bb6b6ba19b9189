nodes:
  - id: files
    run: git ls-files
    output: lines
  - id: review
    agent: oracle
    when: size(nodes.files.ouptut) > 0
