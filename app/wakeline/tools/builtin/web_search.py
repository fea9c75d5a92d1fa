import asyncio
from functools import partial
from typing import Literal

import httpx
from pydantic import Field

from wakeline.config.network.clients import ca_file, http_client
from wakeline.config.network.proxies import proxy_for
from wakeline.core.errors import ToolError, UsageError
from wakeline.core.intent import Intent
from wakeline.core.text import one_line
from wakeline.core.tool_traits import ToolKind, ToolTraits
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult, Unlisted

_SECONDS = 15
Hit = tuple[str, str, str]  # title, address, excerpt


class WebSearchArguments(Arguments):
    query: str = Field(min_length=1, max_length=1000)
    num_results: Unlisted[int] = Field(10, ge=1, le=50)
    time_range: Literal["h", "d", "w", "m", "y"] | None = None
    safe_search: Unlisted[Literal["off", "moderate", "on", "strict"]] = "moderate"
    region: Unlisted[str] = "wt-wt"


def _duckduckgo(arguments: WebSearchArguments) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        proxy = proxy_for("https://html.duckduckgo.com/")
    except UsageError as error:
        raise ToolError(str(error)) from None
    try:
        found = DDGS(proxy.url if proxy else None, _SECONDS, verify=ca_file() or True).text(
            arguments.query,
            backend="duckduckgo",
            region=arguments.region,
            safesearch=arguments.safe_search.replace("strict", "on"),
            timelimit=arguments.time_range and arguments.time_range.replace("h", "d"),
            max_results=arguments.num_results,
        )
    except DDGSException as error:
        raise ToolError(
            f"DuckDuckGo gave nothing ({one_line(str(error), 150)}). Try other words once. If it keeps failing, "
            "tell the user that searxngURL in config.json sets another search service."
        ) from None
    return [(hit.get("title", ""), hit.get("href", ""), hit.get("body", "")) for hit in found]


async def _searxng(arguments: WebSearchArguments, address: str) -> list[Hit]:
    query = {
        "q": arguments.query,
        "format": "json",
        "safesearch": {"off": "0", "moderate": "1"}.get(arguments.safe_search, "2"),
    }
    if arguments.time_range:
        query["time_range"] = {"w": "week", "m": "month", "y": "year"}.get(arguments.time_range, "day")
    try:
        async with http_client(timeout=_SECONDS, follow_redirects=True) as client:
            response = await client.get(address.rstrip("/").removesuffix("/search") + "/search", params=query)
        found = response.raise_for_status().json()["results"]
        return [(hit.get("title") or "", hit["url"], hit.get("content") or "") for hit in found]
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError) as error:
        raise ToolError(
            f"The SearXNG server failed ({one_line(str(error) or type(error).__name__, 150)}). "
            "Tell the user to check searxngURL, and that the server allows the json format."
        ) from None


async def _search(arguments: WebSearchArguments, context: ToolContext) -> ToolResult:
    address = context.searxng_url
    hits = await (_searxng(arguments, address) if address else asyncio.to_thread(_duckduckgo, arguments))
    entries = [
        f"{number}. {one_line(title, 150)}\n{url[:500]}\n{one_line(excerpt, 300)}"
        for number, (title, url, excerpt) in enumerate(hits[: arguments.num_results], 1)
    ]
    return ToolResult("\n\n".join(entries[: max(context.room // 500, 3)]) or "No results. Try other words.")


def _prepare(arguments: WebSearchArguments, context: ToolContext) -> Action:
    intent = Intent("web", f"Search the web for {arguments.query}", arguments.query, repeatable=True)
    return Action(intent, partial(_search, arguments, context))


WEB_SEARCH = Tool(
    "web_search",
    "Search the web. Gives titles, addresses and excerpts.",
    WebSearchArguments,
    _prepare,
    side_by_side=True,
    traits=ToolTraits(kind=ToolKind.WEB, function_only=True, aliases=("google_web_search",)),
)
