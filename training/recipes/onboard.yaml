# The recipe of the shipped weights.
seed: 0
size: onboard                       # or resnet50, the paper's
pretrained: timm/mobilenetv3_large_100.ra_in1k   # the encoder's start on Hugging Face, or null
preprocessing: {levelled: true}

rendering:
  scenes: 330
  gardens: 0                        # further scenes, which coral covers from end to end
  validation_scenes: 16             # rendered as well, and never trained on
  detail: 1.0                       # scales the number of triangles
  panoramas_per_scene: 9
  pinholes_per_scene: 18
  panorama_size: [640, 320]         # larger than the network's input, against aliasing
  pinhole_size: [320, 240]

teaching:                           # labels the photos with range; null trains on renders alone
  model: facebook/dinov2-small      # a DINOv2, trained as below, or any Hugging Face depth model
  renders: 2400                     # that the head learns from, with the backbone frozen
  head_steps: 1000
  tuned_layers: 6                   # the backbone's upper ones, which then learn too
  tuning_steps: 500
  second_model: null                # a DINOv2 that stays frozen; labels are the mean of the two

learning:
  steps: 7200
  batches:
    - {kind: panoramas, size: 2, weight: 0.8}
    - {kind: pinholes, size: 5}
    - {kind: photos, size: 5}
    - {kind: panoramas, size: 2, weight: 0.8}
  small_share: 0.74                 # of the steps, first, on pictures of about half the pixels
  learning_rate: 0.0035             # Muon's
  encoder_rate_share: 0.25          # of learning_rate
  frozen_stages: 1                  # with the stem
  weight_decay: 0.02
  checkpoint_every: 500
