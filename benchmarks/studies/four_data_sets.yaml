# Four real data sets, two encoders and five class splits. docs/datasets.md says where each comes
# from. Put them under data/ as they were downloaded, or give each with --data NAME=PATH.
name: four data sets
data:
  kind: folder
  max_images: 20
  image_size: 112
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
datasets:
  cub127: {kind: cub, path: ../../data/cub127}
  Flowers:
    path: ../../data/flowers/flowers
    labels: ../../data/coop/split_zhou_OxfordFlowers.json
    descriptions: ../../data/coop/CuPL_prompts_flowers102.json
  Grocery:
    path: ../../data/grocery/dataset
    classes_at: leaves
    descriptions: ../../data/grocery/dataset/iconic-images-and-descriptions
  UC Merced: {path: ../../data/ucm/UCMerced_LandUse, split: [11, 5, 5]}
encoders:
  ResNet-50: {image_encoder: microsoft/resnet-50}
  DINOv2 small: {image_encoder: facebook/dinov2-small}
class_splits: 5
episodes: {ways: 5, queries: 10, val: 100, test: 300}
train: {steps: 120, eval_every: 40}
grid:
  - {shots: [1], descriptions: [5]}
  - {shots: [1], descriptions: [5], method: text_prior, language: shuffled_captions}
seeds: 2
search: {trials: 4}
methods:
  simpleshot: {}
  logistic: {}
  protonet: {width: 128, batch: 3}
  am3: {width: 128, hidden: 256, batch: 3}
  text_prior: {}
