inputs:
  depth: { type: integer, default: deep }
nodes:
  - { id: review, agent: oracle }
