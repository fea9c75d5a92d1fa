from tags import add_tag

assert (add_tag("a"), add_tag("b"), add_tag("c", ["x"])) == (["a"], ["b"], ["x", "c"])
