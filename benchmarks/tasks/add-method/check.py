from stack import Stack

stack = Stack()
stack.push("a")
stack.push("b")
assert (stack.peek(), stack.pop(), stack.peek()) == ("b", "b", "a")
