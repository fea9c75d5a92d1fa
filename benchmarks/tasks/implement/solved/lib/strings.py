def shout(text):
    return text.upper() + "!"


def is_palindrome(text):
    """Whether the text reads the same backwards, ignoring case."""
    return text.lower() == text.lower()[::-1]
