workflow: look
given:
  scan: { exitCode: 0 }
expect:
  - status == 'completed'
