import client
import settings

assert (settings.MAX_RETRIES, settings.TIMEOUT, client.attempts()) == (3, 10, [0, 1, 2])
assert not hasattr(settings, "MAX")
