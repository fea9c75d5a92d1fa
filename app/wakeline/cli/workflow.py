"""wakeline workflow"""

from argparse import Namespace

from wakeline.cli.launch_options import launch_of
from wakeline.cli.output import say, say_json, warn
from wakeline.config.environment import expand_user
from wakeline.config.gateway import given_gateway
from wakeline.core.json_values import as_list, as_object, as_text
from wakeline.core.text import count, one_line
from wakeline.core.values import Json
from wakeline.workflows.catalogue.gateway_bundles import GatewayBundles
from wakeline.workflows.catalogue.installed import InstalledBundles


def run(args: Namespace) -> int:
    launch = launch_of(args)
    gateway = given_gateway(launch.gateway_url, launch.gateway_token)
    place = GatewayBundles(gateway) if gateway else InstalledBundles(launch.workspace, with_repository=True)
    if args.verb == "install":
        answer = place.install(expand_user(args.file), overwrite=args.overwrite)
        lines = [f"Installed {answer.get('bundle_ref')}{f' on {gateway.url}' if gateway else ''}.", *_entries(answer)]
    elif args.verb == "list":
        answer = _having(
            args.interface, place.listing(all_versions=args.all, include_deprecated=args.include_deprecated)
        )
        lines = [line for item in answer["items"] for line in _entries(item)]
    elif args.verb == "info":
        answer = place.info(args.bundle)
        flows = ", ".join(map(as_text, answer.get("flows") or ()))
        lines = [f"{answer.get('bundle_ref')}, made {answer.get('created_at')}", f"Flows: {flows}", *_entries(answer)]
    elif args.verb == "remove":
        answer = place.remove(args.bundle)
        removed = answer.get("removed")
        lines = [f"Removed {count(removed, 'version') + ' of ' if isinstance(removed, int) else ''}{args.bundle}."]
    elif args.verb == "deprecate":
        answer, lines = place.deprecate(args.bundle, args.flow_id, args.reason), [f"{args.bundle} is deprecated."]
    else:
        answer, lines = place.undeprecate(args.bundle, args.flow_id), [f"{args.bundle} is not deprecated."]
    warn(*dict.fromkeys(place.warnings))
    if args.json:
        say_json(answer)
    elif lines:
        say("\n".join(lines))
    else:
        warn("There are no bundles to list. `wakeline workflow install FILE` adds one.")
    return 0


def _entrypoints(item: Json) -> list[Json]:
    return list(map(as_object, as_list(item.get("entrypoints"))))


def _having(interface: str | None, listing: Json) -> Json:
    def fitting(item: Json) -> list[Json]:
        return [each for each in _entrypoints(item) if not interface or interface in as_list(each.get("interfaces"))]

    items = (item | {"entrypoints": fitting(item)} for item in map(as_object, as_list(listing.get("items"))))
    return listing | {"items": [item for item in items if item["entrypoints"]]}


def _entries(item: Json) -> list[str]:
    lines = []
    for each in _entrypoints(item):
        reason = as_text(each.get("deprecated_reason"))
        words = [
            f"{item.get('bundle_ref')}:{each.get('flow_id')}",
            one_line(as_text(each.get("name"))),
            ", ".join(map(as_text, as_list(each.get("interfaces")))),
            f"(deprecated{f': {reason}' * bool(reason)})" * bool(each.get("deprecated")),
        ]
        lines.append("  ".join(filter(None, words)))
    return lines
