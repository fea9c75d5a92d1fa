"""wakeline import"""

from argparse import Namespace

from wakeline.cli.output import say, warn
from wakeline.cli.parser import Parser


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what would be imported")


def run(args: Namespace) -> int:
    from wakeline.config import environment
    from wakeline.host.settings.importer import apply_plan, plan_import

    plan = plan_import()
    if not args.dry_run:
        apply_plan(plan)
    if plan.lines:
        verb = "Would import" if args.dry_run else "Imported"
        say("\n  ".join([f"{verb} into {environment.home()}:", *plan.lines]))
    else:
        say("There is nothing new to import from ~/.abstract or ~/.abstractcode.")
    warn(*plan.problems)
    return 0
