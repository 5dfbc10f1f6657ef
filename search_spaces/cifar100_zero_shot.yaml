# SigLIP on the 10,000 test images of CIFAR-100, for which MTEB publishes 70.15.
# Give --data a folder that holds train/<class>/ and test/<class>/.
name: cifar100 zero-shot
protocol: all_classes
data:
  kind: folder
  label: CIFAR-100
  image_encoder: google/siglip-base-patch16-224
  text_encoder: google/siglip-base-patch16-224
  template: a photo of a {}.
  names: cifar100_mteb_names.csv  # MTEB's copy spells crab as cra. For the true names, set this to null.
  raw_names: true  # Underscores stay, as they do there.
grid: {shots: [0]}
seeds: 1
methods: [zero_shot]
