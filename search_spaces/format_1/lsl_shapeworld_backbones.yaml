# Table 2 of Mu et al. 2020: ShapeWorld with backbones trained from scratch.
extends: lsl_shapeworld.yaml
name: lsl shapeworld backbones
grid: {backbone: [conv4, resnet18]}
