from auth.limits import MAX_LOGIN_ATTEMPTS


def is_locked(failures):
    return failures >= MAX_LOGIN_ATTEMPTS
