import asyncio
from functools import partial
from typing import Literal, NamedTuple

import httpx
from pydantic import Field

from wakeline.config.network.clients import ca_file, http_client
from wakeline.config.network.proxies import proxy_for
from wakeline.core.errors import ToolError, UsageError
from wakeline.core.intent import Intent
from wakeline.core.text import one_line
from wakeline.tools.tool import Action, Arguments, Tool, ToolContext, ToolResult, Unlisted

_TIMEOUT_S = 15
_MOST_URL_CHARACTERS = 500
_USUAL_ENTRY_CHARACTERS = 500
_FEWEST_ENTRIES = 3  # So many are shown however little room there is.
_SEARXNG_SAFE_SEARCH = {"off": "0", "moderate": "1", "on": "2", "strict": "2"}
_SEARXNG_TIME_RANGES = {"h": "day", "d": "day", "w": "week", "m": "month", "y": "year"}


class Hit(NamedTuple):
    title: str
    url: str
    excerpt: str


class WebSearchArguments(Arguments):
    query: str = Field(min_length=1, max_length=1000)
    num_results: Unlisted[int] = Field(10, ge=1, le=50)
    time_range: Literal["h", "d", "w", "m", "y"] | None = None
    safe_search: Unlisted[Literal["off", "moderate", "on", "strict"]] = "moderate"
    region: Unlisted[str] = "wt-wt"


def _search_duckduckgo(arguments: WebSearchArguments) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        proxy = proxy_for("https://html.duckduckgo.com/")
    except UsageError as error:
        raise ToolError(str(error)) from None
    try:
        results = DDGS(proxy.url if proxy else None, _TIMEOUT_S, verify=ca_file() or True).text(
            arguments.query,
            backend="duckduckgo",
            region=arguments.region,
            safesearch="on" if arguments.safe_search == "strict" else arguments.safe_search,
            timelimit="d" if arguments.time_range == "h" else arguments.time_range,
            max_results=arguments.num_results,
        )
    except DDGSException as error:
        raise ToolError(
            f"DuckDuckGo gave nothing ({one_line(str(error), 150)}). Try other words once. If it keeps failing, "
            "tell the user that searxngURL in config.json sets another search service."
        ) from None
    return [Hit(hit.get("title", ""), hit.get("href", ""), hit.get("body", "")) for hit in results]


async def _search_searxng(arguments: WebSearchArguments, address: str) -> list[Hit]:
    query = {
        "q": arguments.query,
        "format": "json",
        "safesearch": _SEARXNG_SAFE_SEARCH[arguments.safe_search],
    }
    if arguments.time_range:
        query["time_range"] = _SEARXNG_TIME_RANGES[arguments.time_range]
    try:
        async with http_client(timeout=_TIMEOUT_S, follow_redirects=True) as client:
            response = await client.get(address.rstrip("/").removesuffix("/search") + "/search", params=query)
        results = response.raise_for_status().json()["results"]
        return [Hit(hit.get("title") or "", hit["url"], hit.get("content") or "") for hit in results]
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError) as error:
        raise ToolError(
            f"The SearXNG server failed ({one_line(str(error) or type(error).__name__, 150)}). "
            "Tell the user to check searxngURL, and that the server allows the json format."
        ) from None


def _describe(hit: Hit) -> str:
    return f"{one_line(hit.title, limit=150)}\n{hit.url[:_MOST_URL_CHARACTERS]}\n{one_line(hit.excerpt, limit=300)}"


async def _search(arguments: WebSearchArguments, context: ToolContext) -> ToolResult:
    if context.searxng_url:
        hits = await _search_searxng(arguments, context.searxng_url)
    else:
        hits = await asyncio.to_thread(_search_duckduckgo, arguments)
    most_entries = max(context.room // _USUAL_ENTRY_CHARACTERS, _FEWEST_ENTRIES)
    entries = [f"{number}. {_describe(hit)}" for number, hit in enumerate(hits[: arguments.num_results], 1)]
    return ToolResult("\n\n".join(entries[:most_entries]) or "No results. Try other words.")


def _prepare(arguments: WebSearchArguments, context: ToolContext) -> Action:
    intent = Intent("web", f"Search the web for {arguments.query}", arguments.query, repeatable=True)
    return Action(intent, partial(_search, arguments, context))


WEB_SEARCH = Tool(
    "web_search",
    "Search the web. Gives titles, addresses and excerpts.",
    WebSearchArguments,
    _prepare,
    side_by_side=True,
)
