nodes:
  - { id: look, agent: oracle }
  - { id: again, workflow: review, dependsOn: [look] }
