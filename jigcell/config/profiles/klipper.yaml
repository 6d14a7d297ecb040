# A large 3D printer on Klipper. Every key is in docs/rig-file.md, and the build is in docs/printers.md.
# Set the lines marked EDIT, then run: jigcell doctor THIS_FILE. It says what to add to printer.cfg.
# Positions are Klipper's own after homing, with z up.
# Homing lowers the nozzle to the bed: keep the board and the pieces away from that place.
format: 1

arm:
  protocol: klipper
  port: http://localhost:7125 # EDIT: Moonraker's address, or /home/pi/printer_data/comms/klippy.serial.
  # api_key: ...              # If Moonraker asks for one.
  workspace:                  # EDIT: the nozzle never leaves it. Keep 25 mm below the top of z.
    x_mm: [2, 348]
    y_mm: [2, 348]
    z_mm: [1, 225]
    turn_deg: [-270, 270]
  safe_z_mm: 20               # EDIT: the height of all sideways moves, about 12 mm above the board.
  speed_mm_s: 150
  acceleration_mm_s2: 800     # Low, so that a moving bed does not slide the pieces.
  moving_bed: true            # EDIT: false if the bed only goes up and down.
  z_speed_mm_s: 10            # EDIT: at most max_z_velocity.
  turn_speed_deg_s: 360
  turn_acceleration_deg_s2: 3000
  press_speed_mm_s: 10
  sensing: switch             # [gcode_button jigcell_contact], read between steps. Without a switch, write camera.
  switch: {step_mm: 0.1, coarse_step_mm: 1.5}
  motion_timeout_s: 180       # A printer's z is slow.

nozzle:
  cup_diameter_mm: 6
  spring_travel_mm: 4         # No press goes deeper than this.

vacuum:                       # On the part-cooling fan's output, or on [output_pin jigcell_vacuum].
  grip_s: 0.3
  release_s: 0.3

camera:                       # Rough figures will do: jigcell calibrate measures the true ones.
  source: 0                   # EDIT: a device's number, or a stream's URL.
  mount: head
  resolution_px: [1920, 1440] # EDIT
  px_per_mm: 12               # EDIT: on the table.
  height_mm: 200              # EDIT: from the table to the lens.
  centre_mm: [0, 35]          # EDIT: from the nozzle to what the middle of the picture shows.

table:                        # EDIT: find these with jigcell jog.
  z_mm: 8                     # The empty cup just touches the board.
  supply:                     # Where the loose pieces lie, apart from each other.
    - {x_mm: [32, 320], y_mm: [14, 206]}
    - {x_mm: [224, 320], y_mm: [206, 302]}
  assembly: {x_mm: [32, 222], y_mm: [208, 340]}
  fiducials_mm: [[12, 70], [340, 50], [300, 330]]

pieces:
  thickness_mm: 2
  largest_mm: 48              # The longest distance across a piece, tabs included.

# To be called when the cell needs you, stops or finishes:
# notify:
#   urls: ['ntfys://ntfy.sh/YOUR-SECRET-TOPIC']   # Apprise URLs. They need: pip install "jigcell[notify]"
#   command: [/home/me/ring-the-bell]             # It gets the message on its standard input.
