"""Photos to pieces. Pure: no device and no clock."""
