"""The measuring procedures. Each `measure_*` function is one step of `jigcell calibrate`."""
