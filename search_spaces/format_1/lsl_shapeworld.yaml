# Table 1 and Figure 5 of Mu et al. 2020, on regenerated ShapeWorld. --data reads the authors' files.
# VGG-16 needs the timm extra. Without it:
#   --set data.image_encoder=microsoft/resnet-50 data.image_stage=2
name: lsl shapeworld
paper: mu2020
data:
  kind: shapeworld
  image_encoder: timm/vgg16.tv_in1k
  image_size: 64
  image_grid: 3
episodes: {val: 1000, test: 4000}
train: {steps: 5000, eval_every: 100}  # 50 epochs of 100 batches
grid:
  - {method: [meta, l3, lsl]}
  - {method: [lsl], language: [color_only, no_color, shuffled_words, shuffled_captions]}
seeds: 5
search: {trials: 8}  # Trial 0 is the authors' setting. Untuned, Meta is a weak baseline.
methods: [meta, l3, lsl]
