base: cardboard
capture_mm: 0.13
