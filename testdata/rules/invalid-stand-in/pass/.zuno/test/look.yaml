workflow: look
given:
  scan: { output: Found. }
expect:
  - status == 'completed'
