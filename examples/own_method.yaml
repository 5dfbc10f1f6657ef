# Your own method beside ProtoNet and AM3, on the quick start's data and budget.
extends: fumi
name: own method
grid:
  - {shots: [1, 5]}
  - {shots: [1], language: [shuffled_captions]}
methods:
  gated: {source: gated_prototypes.py:GatedPrototypes, train_queries: 8}
  maml: false
  fumi: false
