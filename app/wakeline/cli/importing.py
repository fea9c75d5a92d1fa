"""wakeline import"""

from argparse import Namespace

from wakeline.cli.output import say, warn
from wakeline.config import environment
from wakeline.host.settings.importer import carry_out, plan_import


def run(args: Namespace) -> int:
    plan = plan_import()
    if not args.dry_run:
        carry_out(plan)
    if plan.lines:
        say("\n  ".join([f"{'Would import' if args.dry_run else 'Imported'} into {environment.home()}:", *plan.lines]))
    else:
        say("There is nothing new to import from ~/.abstract or ~/.abstractcode.")
    warn(*plan.problems)
    return 0
