nodes:
  - id: fix
    agent: fixer
    repeat: { until: output == "DONE", max: 3 }
