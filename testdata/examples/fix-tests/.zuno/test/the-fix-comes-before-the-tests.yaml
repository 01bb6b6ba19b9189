workflow: fix
given:
  attempt.fix: { fail: The provider is down. }
expect:
  - status == 'failed'
  - size(commands) == 0
