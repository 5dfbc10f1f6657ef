# A short version of Mu et al. 2020 on generated ShapeWorld, in minutes on a CPU.
name: lsl
data:
  kind: shapeworld
  concepts: 1200
  train_tasks: 3000
  scenes: 1200
  image_size: 64
  image_stage: 2
  image_grid: 3
episodes: {val: 500, test: 2000}
train: {steps: 600, eval_every: 150}
grid:
  - {method: [meta, l3, lsl]}
  - {method: [lsl], language: [color_only, no_color, shuffled_words, shuffled_captions]}
seeds: 3
search: {trials: 0}
methods:
  meta: &small {scaling: center, lr: 5e-4, batch: 50, dense_width: 128}
  l3: {<<: *small, decoder_width: 128, word_width: 32}
  lsl: {<<: *small, decoder_width: 128, word_width: 32}
