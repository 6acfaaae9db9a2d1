# The recipe of the shipped weights.
seed: 0
size: onboard                       # or resnet50, the paper's
pretrained: timm/resnet18.a1_in1k   # a timm ResNet on Hugging Face, or null

rendering:
  scenes: 260
  validation_scenes: 10             # rendered as well, and never trained on
  detail: 1.0                       # scales the number of triangles
  panoramas_per_scene: 6
  pinholes_per_scene: 14
  panorama_size: [640, 320]         # larger than the network's input, against aliasing
  pinhole_size: [320, 240]

teaching:                           # labels the photos with range; null trains on renders alone
  backbone: facebook/dinov2-small
  renders: 3600
  epochs: 7

learning:
  steps: 5600
  batches:
    - {kind: photos, size: 4, weight: 1.3}
    - {kind: pinholes, size: 3}
    - {kind: panoramas, size: 1, weight: 0.6}
    - {kind: panoramas, size: 1, weight: 0.6}
  learning_rate: 0.001
  pretrained_rate_share: 1.0        # of learning_rate; these ImageNet kernels are large, so it is gentle
  frozen_stages: 1                  # with the stem; spares a third of the work
  weight_decay: 0.02
  checkpoint_every: 400
