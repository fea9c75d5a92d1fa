import subprocess

SCRIPT = """
const assert = require("assert");
const { createPlayer } = require("./player.js");
assert.strictEqual(createPlayer({ volume: 0 }).volume, 0);
assert.strictEqual(createPlayer({ volume: 80 }).volume, 80);
assert.strictEqual(createPlayer({}).volume, 50);
assert.strictEqual(createPlayer().volume, 50);
assert.strictEqual(createPlayer().station, "Harbour FM");
assert.strictEqual(createPlayer({ station: "Jazz" }).station, "Jazz");
"""
subprocess.run(["node", "-e", SCRIPT], timeout=8, check=True)
