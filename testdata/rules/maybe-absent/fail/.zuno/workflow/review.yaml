nodes:
  - id: files
    run: git ls-files
    output: lines
    continueOnError: true
  - id: review
    agent: oracle
    when: size(nodes.files.output) > 0
