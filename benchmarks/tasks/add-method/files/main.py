from stack import Stack

stack = Stack()
stack.push(1)
print(stack.pop())
