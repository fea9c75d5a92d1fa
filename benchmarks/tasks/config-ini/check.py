from configparser import ConfigParser

(settings := ConfigParser()).read("settings.ini")
assert dict(settings["cache"]) == {"timeout": "30"}
assert dict(settings["database"]) == {"host": "db.internal", "timeout": "60"}
