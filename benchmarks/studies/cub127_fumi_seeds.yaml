# FuMI at 1 shot varies too much for three seeds. The searches are those of cub127_compare.yaml.
extends: cub127_compare.yaml
name: cub127 fumi seeds
grid: {method: [maml, fumi, text_prior], shots: [1], descriptions: [20]}
seeds: 8
