import models
import views

assert isinstance(views.guest(), models.User) and views.guest().name == "guest"
assert not hasattr(models, "Usr")
