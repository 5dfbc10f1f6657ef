name: stored all classes
protocol: all_classes
data: {kind: features, path: features.npz, paired: true}
grid: {shots: [2]}
seeds: 2
search: {trials: 2}
methods: [gda, text_gp]
