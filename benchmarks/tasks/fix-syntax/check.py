from greet import greet

assert (greet(""), greet("Bo")) == ("Hello, stranger", "Hello, Bo")
