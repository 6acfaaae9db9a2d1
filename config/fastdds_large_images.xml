<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's shared memory is 512 kB by default, less than one raw frame. This makes it 128 MB.
  Export its path as FASTRTPS_DEFAULT_PROFILES_FILE for the camera's driver, or for whatever else
  publishes the pictures. Each process takes that much of /dev/shm, and Docker allows only 64 MB
  unless it is given a larger shm-size.
  UDP is left to ROS: naming it here would undo Humble's ROS_LOCALHOST_ONLY.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
