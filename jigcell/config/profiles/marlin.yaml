# An Opulo LumenPnP, using its left nozzle. Every key is in docs/rig-file.md.
# Set the lines marked EDIT, then run: jigcell doctor THIS_FILE
# Positions are as M114 gives them after homing, with z up.
# Homing lowers the left nozzle to z = 0 at x = 0, y = 0: keep the table out of that corner.
format: 1

arm:
  protocol: marlin
  port: /dev/ttyACM0          # EDIT: or COM3. jigcell doctor lists the ports.
  boot_s: 0                   # Native USB: opening the port does not restart the board.
  workspace:                  # The nozzle never leaves it.
    x_mm: [0, 433]
    y_mm: [0, 487]
    z_mm: [4, 31.5]           # Above 31.5 the right nozzle goes down.
    turn_deg: [0, 720]
  safe_z_mm: 31.5             # The height of all sideways moves: both nozzles level.
  speed_mm_s: 400             # Start slower on a new machine.
  acceleration_mm_s2: 2000
  z_speed_mm_s: 100
  turn_speed_deg_s: 720
  press_speed_mm_s: 20
  sensing: camera             # The stock firmware has no probe. With a contact switch, write switch or probe.
  axes: {x: X, y: Y, z: Z, turn: A}
  start_commands: [M150 P255 R255 U255 B255]  # The ring light.

nozzle:
  cup_diameter_mm: 6
  spring_travel_mm: 4         # No press goes deeper than this.

vacuum:
  on_commands: [M106, M106 P1 S255]  # The pump, then the valve.
  off_commands: [M107, M107 P1]
  grip_s: 0.2
  release_s: 0.2
  sensor:                     # Remove it to check the grip by camera.
    kind: lumenpnp            # On older boards: m3426.
    channel: 1                # The left nozzle's.
    open_reading: -800000     # EDIT: in jigcell jog, grip with the cup empty, and then with a piece.
    sealed_reading: -3000000  # EDIT

camera:                       # Rough figures will do: jigcell calibrate measures the true ones.
  source: 0                   # EDIT: a device's number, or a stream's URL.
  mount: head
  resolution_px: [1920, 1440] # EDIT
  px_per_mm: 12               # EDIT: on the table. The picture must span two pieces, so the stock lens (15 mm) will not do.
  height_mm: 200              # EDIT: from the table to the lens.
  centre_mm: [0, 45]          # EDIT: from the nozzle to what the middle of the picture shows.

table:                        # EDIT: find these with jigcell jog.
  z_mm: 12                    # The empty cup just touches the table.
  supply:                     # Where the loose pieces lie, apart from each other.
    - {x_mm: [48, 384], y_mm: [70, 262]}
  assembly: {x_mm: [48, 384], y_mm: [270, 450]}
  fiducials_mm: [[24, 80], [408, 80], [408, 440]]

pieces:
  thickness_mm: 2
  largest_mm: 48              # The longest distance across a piece, tabs included.

# To be called when the cell needs you, stops or finishes:
# notify:
#   urls: ['ntfys://ntfy.sh/YOUR-SECRET-TOPIC']   # Apprise URLs. They need: pip install "jigcell[notify]"
#   command: [/home/me/ring-the-bell]             # It gets the message on its standard input.
