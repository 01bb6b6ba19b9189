workflow: release-check
given:
  versions: { fail: The provider is down. }
  leftovers: { output: Nothing. }
expect:
  - status == 'failed'
  - nodes.verdict.status == 'skipped'
