# The parameters of omni_depth_node and sparse_gt_node, at their defaults. Copy this file, change
# what you need, and pass it as params_file:= to a launch file or as --params-file to uw-omni-depth.
/**:
  ros__parameters:
    # A .safetensors file from `python -m training`. Empty is the shipped one.
    weights: ""
    # auto, cpu or cuda. auto takes CUDA if torch finds it.
    device: auto
    # auto or float. auto runs the network in int8 on a CPU with AVX2, if the weights allow.
    precision: auto
    # Keeps the node on so many cores. 0 leaves it free.
    threads: 0
    # A topic to take while `image` is silent. Without image:=, the launch file fills it in.
    fallback_image: ""

    camera:
      # auto, equirectangular, dual_fisheye or pinhole. auto tells a 2:1 panorama from a dual
      # fisheye by its corners, and takes another shape for a pinhole frame if its field of view is
      # known. Set it for night dives, where the corners are black either way.
      projection: auto
      # A pinhole camera's horizontal field of view in water, when there is no CameraInfo.
      # A flat port narrows it by about a quarter. 0 is unset.
      hfov_deg: 0.0
      # OpenCV's radial distortion, to go with hfov_deg.
      k1: 0.0
      k2: 0.0
      # The latitudes that a panorama spans when it is not 2:1: 360 * height / width if it is
      # cropped evenly about the horizon, 180 if it is squeezed. 0 is unset.
      vfov_deg: 0.0
      # The mounting: clockwise seen from behind (180 is upside down), and nose up.
      roll_deg: 0.0
      pitch_deg: 0.0
      # How far right of the bow it looks.
      yaw_deg: 0.0
      # Seconds by which a frame's stamp is later than its exposure, on the clock of the altimeter
      # and the Imu. About 0.2 for the Insta360 driver.
      latency: 0.0
      # A picture aligned with depth/color, black where the vehicle is in view.
      # `uw-omni-depth mask` drafts one.
      mask: ""
      # Replaces the frame id in the outputs. Empty keeps the camera's.
      frame_id: ""

    # The Insta360 driver's layout. `uw-omni-depth calibrate` fits these to your camera and case.
    fisheye:
      format_version: 1
      # The half of the picture that holds the front lens: left or right.
      front: right
      # The angle in water across one half.
      fov_deg: 190.0
      # Counter-clockwise turns that stand each lens upright.
      front_turn_deg: 90.0
      back_turn_deg: -90.0
      # Each lens's centre, right of and below its half's middle, in picture heights.
      front_x: 0.0
      front_y: 0.0
      back_x: 0.0
      back_y: 0.0
      # How far the back lens looks to its right of straight back, and up.
      back_yaw_deg: 0.0
      back_pitch_deg: 0.0

    scale:
      # normalized: solid surfaces have a median range of about 1. These are NOT metres.
      # altimeter or stereo: metres, from the topic below or from sparse/points.
      source: normalized
      # How long the scale is carried without a fix, before the outputs stop.
      hold_seconds: 3.0
      # A sensor_msgs/Range topic, and its beam's whole width. 0 takes the message's.
      altimeter_topic: ""
      altimeter_beam_deg: 0.0
      # Where the beam points: above the vehicle's horizon, and right of the bow.
      altimeter_pitch_deg: -90.0
      altimeter_yaw_deg: 0.0
      # Metres from the camera to the altimeter: ahead, to port and up.
      altimeter_x: 0.0
      altimeter_y: 0.0
      altimeter_z: 0.0

    depth:
      # 1 gives panoramas of 512x256, and 2 of 1024x512.
      upscale: 1
      # Takes flicker out of a sequence and, with parallax, corrects its shape as the camera moves.
      steadying: true
      parallax: true
    cloud:
      # Points with a lower depth/confidence stay out, unless they are nearer than the median.
      min_confidence: 0.25
      # Points on a slope seen more nearly edge-on than this hang between a near thing and a far
      # one, and stay out of the cloud. Raise it to keep more distant seabed; 90 keeps all.
      max_incidence_deg: 83.0
      # In the unit of the range. 0 keeps all.
      max_range: 0.0
      voxel_size: 0.0

    # depth/scan, which needs metres.
    scan:
      # The slab in which a thing is an obstacle, in metres from the camera. Cover the whole hull.
      above: 0.5
      below: 0.5
      # Anything nearer is reported just past range_min. range_max caps the visibility.
      range_min: 0.2
      range_max: 10.0
      # A sensor_msgs/Imu with an orientation, in the vehicle's axes. The driver's raw one has none.
      imu_topic: ""
    # Virtual pinhole cameras with Z depth: some of front,right,back,left,up,down.
    views:
      names: ""
      hfov_deg: 90.0

    # For sparse_gt_node and `uw-omni-depth sparse`, which writes these to rig.yaml.
    rig:
      format_version: 1
      # Metres between the two cameras' centres. It must be set.
      baseline: 0.0
      # Where the right camera is in the left one's axes, and how it is turned. With no direction,
      # both are estimated from the pictures.
      direction_x: 0.0
      direction_y: 0.0
      direction_z: 0.0
      yaw_deg: 0.0
      pitch_deg: 0.0
      roll_deg: 0.0
      # Seconds to add to the right camera's stamps. The last 0.1 s is estimated.
      time_offset: 0.0
      # True only if the cameras share a trigger.
      synchronised: false
    # What differs between the two cameras: a file of camera and fisheye parameters, and a mask.
    left:
      params_file: ""
      mask: ""
    right:
      params_file: ""
      mask: ""
