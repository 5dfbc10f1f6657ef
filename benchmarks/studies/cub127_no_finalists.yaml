# The search without finalists, on about as many training episodes as that of cub127_claims.yaml.
extends: cub127_claims.yaml
name: cub127 no finalists
grid: {shots: [1], descriptions: [20]}
search: {trials: 6, finalists: 1}
methods: {simpleshot: false, lsl: false, text_prior: false}
