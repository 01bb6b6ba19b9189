workflow: ship
inputs: { crate: clap }
given:
  upgrade.notes: { output: Nothing breaks. }
  upgrade.uses: { output: It is used in src/args.rs. }
  upgrade.attempt.fix: { output: Upgraded. }
  upgrade.attempt.test: { exitCode: 0 }
  upgrade.diff: { output: '+clap = "5"' }
  upgrade.review: { output: Upgrades clap. }
  ok: { approve: false, comment: Wait for 5.1. }
expect:
  - status == 'failed'
  - nodes.publish.status == 'skipped'
