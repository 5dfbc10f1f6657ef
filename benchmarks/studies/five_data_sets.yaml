# All classes at once on five real data sets, through SigLIP base, with class names as text.
# Three are features files, of 16 or more training images a class. docs/findings.md has the rest.
name: five data sets
protocol: all_classes
data:
  kind: features
  paired: true
  image_encoder: google/siglip-base-patch16-224
  text_encoder: google/siglip-base-patch16-224
  template: a photo of a {}.
datasets:
  EuroSAT: {path: ../../data/features/eurosat.npz}
  UC Merced: {path: ../../data/features/ucmerced.npz}
  # Its 26 images a class are split anew, so that 16 shots leave 4 for a search.
  Flowers: {path: ../../data/features/flowers.npz, split: [20, 0, 6]}
  Grocery:
    kind: folder
    path: ../../data/grocery/dataset
    classes_at: leaves
    raw_names: true
    max_images: 20
    max_test_images: 10
    # These have fewer than 20 training images.
    exclude: [Arla-Sour-Cream, Asparagus, Cabbage, Floury-Potato, Ginger, God-Morgon-Apple-Juice, Red-Beet]
  CIFAR-100: {kind: folder, path: ../../data/cifar, max_images: 20, max_test_images: 10}
grid: {shots: [0, 1, 2, 4, 8, 16]}
seeds: 3
search: {trials: 20}
methods: [zero_shot, simpleshot, logistic, cross_modal, tip_adapter, gda, proker, text_gp]
