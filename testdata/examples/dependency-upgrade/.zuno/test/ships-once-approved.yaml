workflow: ship
inputs: { crate: clap }
given:
  upgrade.notes: { output: Nothing breaks. }
  upgrade.uses: { output: It is used in src/args.rs. }
  upgrade.attempt.fix: { output: Upgraded. }
  upgrade.attempt.test: { exitCode: 0 }
  upgrade.diff: { output: '+clap = "5"' }
  upgrade.review: { output: Upgrades clap. }
  ok: { approve: true }
  publish: { output: Opened. }
expect:
  - status == 'completed'
  - commands.exists(c, c.node == 'publish' && c.env.CRATE == 'clap' && c.stdin == 'Upgrades clap.')
