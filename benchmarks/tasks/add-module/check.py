from words import count_words

assert [count_words(text) for text in ("", "one", "one  two\nthree")] == [0, 1, 3]
