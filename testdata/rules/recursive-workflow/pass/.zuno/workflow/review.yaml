nodes:
  - { id: look, agent: oracle }
  - { id: again, workflow: other, dependsOn: [look] }
