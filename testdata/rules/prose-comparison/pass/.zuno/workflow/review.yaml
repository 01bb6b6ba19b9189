nodes:
  - id: fix
    run: printf DONE
    repeat: { until: output == "DONE", max: 3 }
