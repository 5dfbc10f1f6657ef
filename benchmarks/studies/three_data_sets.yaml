# All classes at once on SigLIP base features of three real data sets, with class names as text.
name: three data sets
protocol: all_classes
data: {kind: features, paired: true}
datasets:
  EuroSAT: {path: ../../data/features/eurosat.npz}
  UC Merced: {path: ../../data/features/ucmerced.npz}
  # Its 26 images a class are split anew, so that 16 shots leave 4 for a search.
  Flowers: {path: ../../data/features/flowers.npz, split: [20, 0, 6]}
grid: {shots: [0, 1, 4, 16]}
seeds: 3
search: {trials: 20}
methods: [zero_shot, simpleshot, logistic, cross_modal, tip_adapter, gda, proker, clap, text_gp]
