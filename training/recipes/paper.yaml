# The paper's settings. A file given to --recipe holds only what it changes.
seed: 0
size: resnet50                      # or onboard, or an architecture as in paper_ablation.yaml
pretrained: timm/resnet50.a1_in1k   # the encoder's start on Hugging Face, or null
preprocessing:
  panorama_height: 256              # assumed
  poles: 0.15                       # assumed; the share of the height left out at each end

data:
  most_pairs: null                  # in air, evenly spread; a tenth as many are then scored on
  underwater_frames: 3000           # at most, from all the sources
  rendering: null                   # as in onboard.yaml; stands in when no folder is given

cyclegan:                           # the paper gives the epochs and the rate; the rest is CycleGAN's
  generator:
    width: 64
    blocks: 9
    shortcut: false                 # true: it gives each pixel a gain and an offset, and learns sooner
  discriminator:
    width: 64
    normalised: true                # false lets it see a picture's overall cast
  epochs: 8                         # over the larger of the two domains
  batch: 1
  learning_rate: 0.0002
  cool_down: 0                      # the last share of the run, over which the rate falls to 0
  averaging: 0                      # of the generator's weights over steps; try 0.997
  cycle: 10
  structure: 0                      # the weight of invented detail; try 1
  checkpoint_every: 500

fcrn:
  panoramas: 8                      # in each step
  pinholes: 0
  schedule:
    - {epochs: 10, learning_rate: 0.01}
    - {epochs: 10, learning_rate: 0.001}
    - {epochs: 10, learning_rate: 0.0001}
    - {epochs: 10, learning_rate: 0.00001}
    - {epochs: 10, learning_rate: 0.000001}
    - {epochs: 20, learning_rate: 0.0001}   # the final tuning
  momentum: 0.9
  weight_decay: 0.0005
  largest_gradient: 2               # its length; not the paper's
  farthest: 20                      # metres; truth past it is left out
  up_to_scale: false                # true divides each picture's truth by its median
  checkpoint_every: 500

rows:                               # with several waters, each picture takes one of them
  in_air: {water: [none]}
  dimmed_red: {water: [dimmed_red]}
  cyclegan_l1: {water: [cyclegan]}
  cyclegan_spherical: {water: [cyclegan], smoothness: 0.0001}
  distortion_aware: {water: [cyclegan], smoothness: 0.0001, distortion_aware: true}
  physical: {water: [physical], smoothness: 0.0001}
  physical_and_cyclegan: {water: [physical, cyclegan], smoothness: 0.0001}
result: cyclegan_spherical          # the row that becomes weights.safetensors
