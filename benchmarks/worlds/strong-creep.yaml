base: cardboard
creep_mm: 0.2
