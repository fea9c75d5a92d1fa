def may_sign_up(age, country):
    if country == "XX":
        return False
    return age > 18
