# Does LSL beat Meta at 1 shot, on frozen features?
extends: cub127_am3.yaml
name: cub127 lsl
decide: {compare: [lsl, meta]}
search: {trials: 4}
methods:
  protonet: false
  am3: false
  meta: &equal {backbone: frozen, batch: 2, train_queries: 8}
  lsl: {<<: *equal, decoder_width: 128, word_width: 64}
