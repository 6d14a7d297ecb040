# A hobby CNC on stock Grbl, with a servo on the spindle output to turn the nozzle. Every key is in docs/rig-file.md.
# Set the lines marked EDIT, then run: jigcell doctor THIS_FILE
# Positions are machine coordinates after homing (MPos), with z up.
format: 1

arm:
  protocol: grbl
  port: /dev/ttyUSB0          # EDIT: or COM3. jigcell doctor lists the ports.
  workspace:                  # EDIT: the nozzle never leaves it. Keep inside the firmware's travel ($130 to $132).
    x_mm: [-480, -2]
    y_mm: [-440, -2]
    z_mm: [-48, -1]
    turn_deg: [-90, 90]       # EDIT: the servo's sweep. Larger turns are made by gripping again.
  servo_s: [1, 1000]          # EDIT: the S values at the two ends of the sweep. See the wiring in docs/first-run.md.
  safe_z_mm: -28              # EDIT: the height of all sideways moves, about 12 mm above the table.
  speed_mm_s: 50
  acceleration_mm_s2: 300     # As set in the firmware ($120 to $122), which jigcell never changes.
  z_speed_mm_s: 25
  turn_speed_deg_s: 200       # A servo gives no feedback: the arm waits as long as this speed needs.
  press_speed_mm_s: 8
  sensing: probe              # The nozzle's switch is on the probe input. Without a switch, write camera.

nozzle:
  cup_diameter_mm: 6
  spring_travel_mm: 4         # No press goes deeper than this.

vacuum:
  on_commands: [M8]           # The flood coolant output.
  off_commands: [M9]
  grip_s: 0.3
  release_s: 0.3

camera:                       # Rough figures will do: jigcell calibrate measures the true ones.
  source: 0                   # EDIT: a device's number, or a stream's URL.
  mount: head
  resolution_px: [1920, 1440] # EDIT
  px_per_mm: 12               # EDIT: on the table.
  height_mm: 200              # EDIT: from the table to the lens.
  centre_mm: [40, 0]          # EDIT: from the nozzle to what the middle of the picture shows.

table:                        # EDIT: find these with jigcell jog.
  z_mm: -40                   # The empty cup just touches the table.
  supply:                     # Where the loose pieces lie, apart from each other.
    - {x_mm: [-396, -60], y_mm: [-400, -208]}
  assembly: {x_mm: [-396, -60], y_mm: [-200, -40]}
  fiducials_mm: [[-420, -390], [-36, -390], [-36, -50]]

pieces:
  thickness_mm: 2
  largest_mm: 48              # The longest distance across a piece, tabs included.

# To be called when the cell needs you, stops or finishes:
# notify:
#   urls: ['ntfys://ntfy.sh/YOUR-SECRET-TOPIC']   # Apprise URLs. They need: pip install "jigcell[notify]"
#   command: [/home/me/ring-the-bell]             # It gets the message on its standard input.
