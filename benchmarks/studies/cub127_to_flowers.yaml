# Does what language taught on birds carry to flowers? Each method has its default settings.
name: cub127 to flowers
datasets:
  cub127: {kind: cub, path: ../../data/cub127}
  Flowers:
    kind: folder
    path: ../../data/flowers/flowers
    labels: ../../data/coop/split_zhou_OxfordFlowers.json
    descriptions: ../../data/coop/CuPL_prompts_flowers102.json
    max_images: 16
train_on: cub127
episodes: {ways: 5, queries: 15, val: 100, test: 300}
train: {steps: 600, eval_every: 150}
grid: {shots: [1], descriptions: [10]}
search: {trials: 0}
methods:
  protonet: &equal {batch: 4, train_queries: 8}
  am3: *equal
  maml: *equal
  fumi: *equal
  meta: &frozen {backbone: frozen, batch: 2, train_queries: 8}
  lsl: {<<: *frozen, decoder_width: 128, word_width: 64}
