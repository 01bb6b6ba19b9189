nodes:
  - { id: look, agent: oracle }
