"""wakeline usage"""

from argparse import Namespace

from wakeline.cli.arguments import add_json, add_places
from wakeline.cli.parser import Parser
from wakeline.core.errors import UsageError


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--by", choices=["day", "project", "model"], help="only this table")
    period = parser.add_mutually_exclusive_group()
    period.add_argument("--days", metavar="N", type=int, help="today and the days before it, N in all (default: 30)")
    period.add_argument("--all", action="store_true", help="every day")
    add_json(parser)
    add_places(parser)


def run(args: Namespace) -> int:
    from wakeline.cli.launch_options import workspace_of
    from wakeline.cli.output import say, say_json
    from wakeline.config.config import load_config
    from wakeline.host.display import usage
    from wakeline.ledger.store import Store

    if args.days is not None and args.days < 1:
        raise UsageError("--days must be 1 or more. --all gives every day.")
    store = Store.at(args.state_file)
    store.check()
    days = None if args.all else args.days or usage.USUAL_DAYS
    workspace = str(workspace_of(args)) if args.workspace else ""
    cap_usd = load_config().budgets.daily_cost_usd
    report = usage.usage_report(store, days=days, daily_cap_usd=cap_usd, workspace=workspace)
    groupings = [args.by] if args.by else usage.GROUPINGS
    if args.json:
        say_json(usage.usage_as_data(report, groupings))
    else:
        say(usage.usage_text(report, groupings))
    return 0
