format: 1
arm:
  port: COM3
  workspace: {x_mm: [-400, -2], y_mm: [-400, -2], z_mm: [-40, -1]}
  safe_z_mm: -20
camera: {resolution_px: [1280, 960], px_per_mm: 9, height_mm: 180, centre_mm: [35, 0]}
table:
  z_mm: -32
  supply: [{x_mm: [-350, -50], y_mm: [-380, -200]}]
  assembly: {x_mm: [-300, -100], y_mm: [-180, -40]}
