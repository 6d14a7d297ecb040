"""The simulator: puzzle cutter, contact model, camera renderer and firmware emulators. The controller never sees it."""
