from app.signup import may_sign_up

assert [may_sign_up(age, "FR") for age in (17, 18, 19)] == [False, True, True]
assert not may_sign_up(30, "XX")
