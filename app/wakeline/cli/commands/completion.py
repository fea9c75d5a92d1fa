"""wakeline completion"""

from argparse import Namespace

from wakeline.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])


def run(args: Namespace) -> int:
    import argcomplete

    print(argcomplete.shellcode(["wakeline"], use_defaults=False, shell=args.shell))
    return 0
