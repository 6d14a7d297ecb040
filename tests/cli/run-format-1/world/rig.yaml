format: 1
arm:
  protocol: grbl
  port: /dev/ttyUSB0
  baud: 115200
  workspace:
    x_mm: [-330.0, -2.0]
    y_mm: [-325.0, -2.0]
    z_mm: [-38.0, -1.0]
    turn_deg: [-360.0, 360.0]
    ring: null
  safe_z_mm: -18.0
  speed_mm_s: 500.0
  acceleration_mm_s2: 3000.0
  z_speed_mm_s: 200.0
  turn_speed_deg_s: 1080.0
  turn_acceleration_deg_s2: 10000.0
  press_speed_mm_s: 30.0
  sensing: probe
  switch: {step_mm: 0.1, endstop: z_probe, pin: 15, closed_level: 0}
  axes: {x: X, y: Y, z: Z, turn: A}
  servo_s: null
  start_commands: []
  boot_s: 2.5
  reply_timeout_s: 2.0
  motion_timeout_s: 120.0
  options: {}
nozzle: {cup_diameter_mm: 6.0, spring_travel_mm: 4.0}
vacuum:
  on_commands: [M8]
  off_commands: [M9]
  grip_s: 0.05
  release_s: 0.05
  sensor: null
camera:
  source: 0
  command: []
  mount: head
  resolution_px: [1920, 1440]
  px_per_mm: 12.0
  height_mm: 200.0
  centre_mm: [40.0, 0.0]
  roll_deg: 0.0
  park_mm: null
  exposure: null
  focus: null
  white_balance: null
  settle_s: 0.2
  timeout_s: 15.0
table:
  z_mm: -30.0
  supply:
  - x_mm: [-250.0, -82.0]
    y_mm: [-245.0, -203.0]
  - x_mm: [-250.0, -82.0]
    y_mm: [-124.0, -82.0]
  assembly:
    x_mm: [-250.0, -82.0]
    y_mm: [-203.0, -124.0]
  fiducials_mm:
  - [-272.0, -235.0]
  - [-60.0, -235.0]
  - [-60.0, -92.0]
pieces: {thickness_mm: 2.0, largest_mm: 42.0}
cell: {capture_mm: 0.3, capture_deg: 1.0, search_rings: 2, retries: 2}
calibrating: {target_mm: null, ruler_mm: 150.0, tolerance_mm: 0.2, tolerance_deg: 0.5, operator_url: null}
calibration: calibration.json
