def greet(name)
    if not name:
        return "Hello, stranger"
    return "Hello, " + name


print(greet("Ada"))
