inputs:
  depth: { type: integer, default: 3 }
nodes:
  - { id: review, agent: oracle }
