# A Dobot Magician with its suction cup, under a fixed camera. Every key is in docs/rig-file.md.
# Set the lines marked EDIT, then run: jigcell doctor THIS_FILE
# Positions are the arm's own: the origin is on the base's axis, x is straight ahead, y is to its left, and z is up.
format: 1

arm:
  protocol: dobot
  port: /dev/ttyUSB0          # EDIT: or COM3. jigcell doctor lists the ports.
  workspace:                  # The nozzle never leaves it.
    x_mm: [-160, 315]
    y_mm: [-315, 315]
    z_mm: [-16, 40]           # EDIT: the ring is widest near z = 0, so raise the table on a board.
    turn_deg: [-145, 145]     # The wrist's range, which turns with the base.
    ring: {radius_mm: [165, 315], bearing_deg: [-120, 120]}
  safe_z_mm: 4                # EDIT: the height of all sideways moves, about 14 mm above the table.
  speed_mm_s: 200
  acceleration_mm_s2: 400
  z_speed_mm_s: 100
  turn_speed_deg_s: 200
  turn_acceleration_deg_s2: 400
  press_speed_mm_s: 20
  sensing: switch             # A contact switch, read between small steps. Without one, write camera.
  switch: {pin: 15, closed_level: 0, step_mm: 0.1}  # EDIT: the extended I/O pin, and what it reads on contact.

nozzle:
  cup_diameter_mm: 6
  spring_travel_mm: 4         # No press goes deeper than this.

vacuum:
  grip_s: 0.3
  release_s: 0.3

camera:                       # Rough figures will do: jigcell calibrate measures the true ones.
  source: 0                   # EDIT: a device's number, or a stream's URL. For a DSLR, use instead:
  # command: [gphoto2, --capture-image-and-download, --force-overwrite, --filename, "{path}"]
  mount: fixed
  resolution_px: [4000, 3000] # EDIT
  px_per_mm: 6                # EDIT: on the table.
  height_mm: 700              # EDIT: from the table to the lens.
  centre_mm: [110, 0]         # EDIT: what the middle of the picture shows.
  roll_deg: 90                # The arm's +y is to the right in the picture.
  park_mm: [-140, -270]       # Where the nozzle waits while a picture is taken.

table:                        # EDIT: find these with jigcell jog.
  z_mm: -10                   # The empty cup just touches the table.
  supply:                     # Where the loose pieces lie, apart from each other.
    - {x_mm: [-48, 144], y_mm: [170, 266]}
    - {x_mm: [144, 240], y_mm: [100, 196]}
    - {x_mm: [144, 192], y_mm: [196, 244]}
    - {x_mm: [-48, 144], y_mm: [-266, -170]}
    - {x_mm: [144, 240], y_mm: [-196, -100]}
    - {x_mm: [144, 192], y_mm: [-244, -196]}
  assembly: {x_mm: [168, 298], y_mm: [-93, 93]}
  fiducials_mm: [[-72, 200], [266, 122], [266, -122]]

pieces:
  thickness_mm: 2
  largest_mm: 48              # The longest distance across a piece, tabs included.

calibrating:
  tolerance_mm: 0.5           # The arm repeats to only about 0.2 mm.

# To be called when the cell needs you, stops or finishes:
# notify:
#   urls: ['ntfys://ntfy.sh/YOUR-SECRET-TOPIC']   # Apprise URLs. They need: pip install "jigcell[notify]"
#   command: [/home/me/ring-the-bell]             # It gets the message on its standard input.
