# omni_depth_node's parameters, at their defaults. Copy this file, change what you need, and pass
# it as params_file:= to the launch file or as --params-file to uw-omni-depth.
/**:
  ros__parameters:
    # A .safetensors file from `python -m training`. Empty is the shipped one.
    weights: ""
    # auto, cpu or cuda. auto takes CUDA if torch finds it.
    device: auto

    camera:
      # auto, equirectangular or pinhole. auto takes a 2:1 picture for a panorama, and another
      # shape for a pinhole frame if its field of view is known.
      projection: auto
      # A pinhole camera's horizontal field of view in water, when there is no CameraInfo.
      # A flat port narrows it by about a quarter. 0 is unset.
      hfov_deg: 0.0
      # The latitudes that a panorama spans when it is not 2:1: 360 * height / width if it is
      # cropped evenly about the horizon, 180 if it is squeezed. 0 is unset.
      vfov_deg: 0.0

    scale:
      # normalized: solid surfaces have a median range of 1. These are NOT metres.
      source: normalized

    cloud:
      # Points on a slope seen more nearly edge-on than this hang between a near thing and a far
      # one, and stay out of the cloud. Raise it to keep more distant seabed; 90 keeps all.
      max_incidence_deg: 83.0
