# Every release must read this folder as it is.
/**:
  ros__parameters:
    rig:
      format_version: 1
      baseline: 0.3
      direction_x: 0.0
      direction_y: -1.0
      direction_z: 0.0
      yaw_deg: 90.0
      pitch_deg: 0.0
      roll_deg: 0.0
      synchronised: false
