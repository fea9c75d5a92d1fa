"""Installing, listing and removing workflow bundles, here or on a gateway."""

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


def manage_bundles(args: Namespace) -> None:
    launch = launch_of(args)
    gateway = given_gateway(launch.gateway_url, launch.gateway_token)
    bundles = GatewayBundles(gateway) if gateway else InstalledBundles(launch.workspace, with_repository=True)
    match args.verb:
        case "install":
            result = bundles.install(expand_user(args.file), overwrite=args.overwrite)
            where = f" on {gateway.url}" if gateway else ""
            lines = [f"Installed {result.get('bundle_ref')}{where}.", *_entry_point_lines(result)]
        case "list":
            listing = bundles.listing(all_versions=args.all, include_deprecated=args.include_deprecated)
            result = _filter_by_interface(listing, args.interface)
            lines = [line for bundle in result["items"] for line in _entry_point_lines(bundle)]
        case "info":
            result = bundles.info(args.bundle)
            flows = ", ".join(map(as_text, result.get("flows") or ()))
            heading = f"{result.get('bundle_ref')}, made {result.get('created_at')}"
            lines = [heading, f"Flows: {flows}", *_entry_point_lines(result)]
        case "remove":
            result = bundles.remove(args.bundle)
            removed = result.get("removed")
            versions = f"{count(removed, 'version')} of " if isinstance(removed, int) else ""
            lines = [f"Removed {versions}{args.bundle}."]
        case "deprecate":
            result = bundles.deprecate(args.bundle, args.flow_id, args.reason)
            lines = [f"{args.bundle} is deprecated."]
        case "undeprecate":
            result = bundles.undeprecate(args.bundle, args.flow_id)
            lines = [f"{args.bundle} is not deprecated."]
    warn(*dict.fromkeys(bundles.warnings))
    if args.json:
        say_json(result)
    elif lines:
        say("\n".join(lines))
    else:
        warn("There are no bundles to list. `wakeline workflow install FILE` adds one.")


def _entry_points(bundle: Json) -> list[Json]:
    return list(map(as_object, as_list(bundle.get("entrypoints"))))


def _filter_by_interface(listing: Json, interface: str | None) -> Json:
    """Keep the entry points that have the interface, if one is given, and the bundles that have any left."""
    kept = []
    for bundle in map(as_object, as_list(listing.get("items"))):
        entry_points = _entry_points(bundle)
        if interface:
            entry_points = [entry for entry in entry_points if interface in as_list(entry.get("interfaces"))]
        if entry_points:
            kept.append(bundle | {"entrypoints": entry_points})
    return listing | {"items": kept}


def _entry_point_lines(bundle: Json) -> list[str]:
    lines = []
    for entry in _entry_points(bundle):
        columns = [
            f"{bundle.get('bundle_ref')}:{entry.get('flow_id')}",
            one_line(as_text(entry.get("name"))),
            ", ".join(map(as_text, as_list(entry.get("interfaces")))),
        ]
        if entry.get("deprecated"):
            reason = as_text(entry.get("deprecated_reason"))
            columns.append(f"(deprecated: {reason})" if reason else "(deprecated)")
        lines.append("  ".join(filter(None, columns)))
    return lines
