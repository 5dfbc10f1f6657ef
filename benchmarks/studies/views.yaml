# What augmented views of the support add at 1 shot. Run it again with --set data.views=4 name=views.
name: no views
protocol: all_classes
data:
  kind: folder
  image_encoder: google/siglip-base-patch16-224
  text_encoder: google/siglip-base-patch16-224
  template: a photo of a {}.
datasets:
  EuroSAT: {path: ../../data/EuroSAT_RGB, max_test_images: 20}
  UC Merced: {path: ../../data/UCMerced_LandUse, max_test_images: 10}
grid: {shots: [1]}
seeds: 3
search: {trials: 20}
methods: [cross_modal, gda, proker, text_gp]
