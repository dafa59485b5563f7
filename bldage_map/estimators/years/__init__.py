"""The year as a distribution: its scale, the process that predicts it, and the construction scars that sharpen it."""
