import subprocess

SCRIPT = """
const assert = require("assert");
const { clamp } = require("./clamp.js");
assert.strictEqual(clamp(5, 1, 9), 5);
assert.strictEqual(clamp(12, 1, 9), 9);
assert.strictEqual(clamp(-8, -3, 9), -3);
assert.strictEqual(clamp(1, 1, 9), 1);
assert.strictEqual(clamp(0.25, 0, 1), 0.25);
require("./game.js");
"""
subprocess.run(["node", "-e", SCRIPT], timeout=8, check=True)
