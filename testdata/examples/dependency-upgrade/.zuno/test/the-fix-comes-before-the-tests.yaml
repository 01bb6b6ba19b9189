workflow: upgrade
inputs: { crate: clap }
given:
  notes: { output: Nothing breaks. }
  uses: { output: It is used in src/args.rs. }
  attempt.fix: { fail: The provider is down. }
expect:
  - status == 'failed'
  - size(commands) == 0
