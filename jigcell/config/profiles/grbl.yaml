# A gantry with a rotary axis, on grblHAL or FluidNC. Every key is in docs/rig-file.md.
# Set the lines marked EDIT, then run: jigcell doctor THIS_FILE
# Positions are machine coordinates after homing (MPos), with z up.
format: 1

arm:
  protocol: grbl
  port: /dev/ttyUSB0          # EDIT: or COM3, or socket://fluidnc.local:23. jigcell doctor lists the ports.
  baud: 115200
  workspace:                  # EDIT: the nozzle never leaves it. Keep inside the firmware's travel ($130 to $132).
    x_mm: [-800, -2]
    y_mm: [-800, -2]
    z_mm: [-38, -1]
    turn_deg: [-360, 360]
  safe_z_mm: -18              # EDIT: the height of all sideways moves, about 12 mm above the table.
  speed_mm_s: 500             # Start slower on a new machine.
  acceleration_mm_s2: 3000    # As set in the firmware ($120 to $122), which jigcell never changes.
  z_speed_mm_s: 200
  turn_speed_deg_s: 1080
  press_speed_mm_s: 30        # The nozzle brakes after contact: slow this down if z accelerates gently.
  sensing: probe              # The nozzle's switch is on the probe input. Without a switch, write camera.
  axes: {x: X, y: Y, z: Z, turn: A}

nozzle:
  cup_diameter_mm: 6
  spring_travel_mm: 4         # No press goes deeper than this.

vacuum:
  on_commands: [M8]           # The flood coolant output. For the spindle's, write [M3 S1000] and [M5].
  off_commands: [M9]
  grip_s: 0.05                # Enough for a valve near the cup. A pump alone needs longer.
  release_s: 0.05

camera:                       # Rough figures will do: jigcell calibrate measures the true ones.
  source: 0                   # EDIT: a device's number, or a stream's URL.
  mount: head
  resolution_px: [1920, 1440] # EDIT
  px_per_mm: 12               # EDIT: on the table.
  height_mm: 200              # EDIT: from the table to the lens.
  centre_mm: [40, 0]          # EDIT: from the nozzle to what the middle of the picture shows.

table:                        # EDIT: find these with jigcell jog.
  z_mm: -30                   # The empty cup just touches the table.
  supply:                     # Where the loose pieces lie, apart from each other.
    - {x_mm: [-720, -80], y_mm: [-720, -528]}
    - {x_mm: [-720, -80], y_mm: [-240, -80]}
  assembly: {x_mm: [-720, -80], y_mm: [-528, -240]}
  fiducials_mm: [[-742, -710], [-58, -710], [-58, -90]]

pieces:
  thickness_mm: 2
  largest_mm: 48              # The longest distance across a piece, tabs included.

# To be called when the cell needs you, stops or finishes:
# notify:
#   urls: ['ntfys://ntfy.sh/YOUR-SECRET-TOPIC']   # Apprise URLs. They need: pip install "jigcell[notify]"
#   command: [/home/me/ring-the-bell]             # It gets the message on its standard input.
