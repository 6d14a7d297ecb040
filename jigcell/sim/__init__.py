"""The hidden world: puzzle cutter, seating, camera renderer and firmware emulators. Only the command line sees it."""
