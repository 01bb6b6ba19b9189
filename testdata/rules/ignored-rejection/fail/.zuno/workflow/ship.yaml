nodes:
  - { id: ok, approval: Tag it?, continueOnError: true }
  - { id: tag, run: git tag v1, dependsOn: [ok] }
