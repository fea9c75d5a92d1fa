"""Reading, merging and saving config.json, and naming what is wrong in it."""
