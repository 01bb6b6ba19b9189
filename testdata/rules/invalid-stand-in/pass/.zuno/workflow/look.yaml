nodes:
  - { id: scan, agent: explorer }
