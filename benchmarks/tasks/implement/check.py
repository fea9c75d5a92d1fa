from lib.strings import is_palindrome, shout

assert (is_palindrome("Level"), is_palindrome("levels"), shout("a")) == (True, False, "A!")
