# All your classes at once: python -m study.run --space all_classes --data photos/
# It needs two classes of 10 images: 4 to learn from, 4 more for the rivals' searches, and 2 to test.
name: all classes
protocol: all_classes
data:
  kind: folder
  image_encoder: google/siglip-base-patch16-224
  text_encoder: google/siglip-base-patch16-224
  template: a photo of a {}.
grid: {shots: [0, 1, 2, 4]}
seeds: 3
search: {trials: 20}
methods: [zero_shot, simpleshot, logistic, cross_modal, tip_adapter, gda, proker, clap, text_gp]
