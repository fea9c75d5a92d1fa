def add_tag(tag, tags=None):
    return [*(tags or []), tag]
