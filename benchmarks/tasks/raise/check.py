from unittest import TestCase

from bank.account import Account

(account := Account(5)).deposit(5)
TestCase().assertRaises(ValueError, account.withdraw, 11)
account.withdraw(10)
assert account.balance == 0
