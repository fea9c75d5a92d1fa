"""The fields of config.json. Their checks, their defaults and the JSON Schema all come from these models."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainValidator, TypeAdapter, ValidationError

from wakeline.config.formats.json_layout import is_note
from wakeline.config.schema.budgets import Budgets
from wakeline.config.schema.defaults import DEFAULT_PORT, DEFAULT_THEME, HEX_COLOUR
from wakeline.config.schema.hooks import Hooks
from wakeline.config.schema.language_servers import DiagnosticsMode, LanguageServerEntry
from wakeline.config.schema.server_entries import ServerEntry
from wakeline.config.schema.validation import (
    Amount,
    Count,
    Model,
    Switch,
    Text,
    Texts,
    Whole,
    describe_error,
    must_be,
    one_of,
    whole_number,
)
from wakeline.core.errors import UsageError
from wakeline.core.values import BUILT_IN_AGENTS, Approvals, Effort, Json, PromptCache, Settings

_DEFAULTS = Settings()
_DEFAULT_BUDGETS = Budgets()


def _minus_one_or_at_least(least: int) -> AfterValidator:
    def check(number: int) -> int:
        if number != -1 and number < least:
            raise ValueError
        return number

    return AfterValidator(check)


def _normalise_agent(name: str) -> str:
    return name.lower() if name.lower() in BUILT_IN_AGENTS else name


def _normalise_executor(name: str) -> str:
    return "" if name == "off" else name


def _without_notes(entries: Any) -> Any:
    """Leave out the comments among entries that the user names. An object is an entry, whatever its name."""
    if not isinstance(entries, dict):
        return entries
    return {name: entry for name, entry in entries.items() if isinstance(entry, dict) or not is_note(name)}


_NO_NOTES = BeforeValidator(_without_notes)
_Window = Annotated[int, Field(ge=1024), must_be("a whole number, 1024 or more", whole_number)]
_MaxTokens = Annotated[int, _minus_one_or_at_least(1024), must_be("-1 or a whole number, 1024 or more", whole_number)]
_MaxMessages = Annotated[int, _minus_one_or_at_least(1), must_be("-1 or a whole number, 1 or more", whole_number)]
_Port = Annotated[int, Field(ge=0, le=65535), must_be("a whole number, up to 65535", whole_number)]
_Colour = Annotated[str, Field(pattern=f"^{HEX_COLOUR}$"), must_be("a colour such as #7aa2f7")]
# Each entry is checked by itself, by `read_server`, so that a wrong one costs only its own server.
_ServerEntry = Annotated[Any, PlainValidator(lambda entry: entry, json_schema_input_type=ServerEntry)]


class Price(Model):
    """Dollars for a million tokens."""

    input: Amount | None = Field(default=None, description="For tokens that the model reads.")
    output: Amount | None = Field(default=None, description="For tokens that the model writes.")
    cached_input: Amount | None = Field(default=None, description="For tokens that come from the provider's cache.")


class ModelEntry(Model):
    """What you know of a model, where wakeline cannot find it out."""

    window: _Window | None = Field(default=None, description="The context window, in tokens.")
    price: Price | None = Field(default=None, description="Dollars for a million tokens.")
    params: Json = Field(default={}, description="More parameters for each request, such as temperature.")
    native_tools: Switch | None = Field(default=None, description="Whether the model makes tool calls of its own.")
    short_prompt: Switch | None = Field(default=None, description="Whether to use the prompt for small models.")
    vision: Switch | None = Field(default=None, description="Whether the model can be shown images.")
    api: Literal["chat", "responses"] | None = Field(default=None, description="Which of OpenAI's two APIs to use.")


class ProviderEntry(ModelEntry):
    """A provider, or an endpoint that you name."""

    type: Text = Field(default="", description="The provider whose format the endpoint speaks, such as openai.")
    base_url: Text = Field(default="", alias="baseURL", description="The server's address.")
    api_key: Text = Field(default="", repr=False, description="The key for that address.")
    api_key_env: Text = Field(default="", description="The variable that holds the key.")
    headers: dict[str, Text] = Field(default={}, repr=False, description="Sent with each request. $NAME is filled in.")
    model: Text = Field(default="", description="The model to use when none is named.")
    models: Annotated[dict[str, ModelEntry], _NO_NOTES] = Field(
        default={}, description="What differs for single models, by their names."
    )


class Roles(Model):
    """The model for each job, as PROVIDER/MODEL."""

    orchestrator: Text = Field(default="", description="The model of new sessions.")
    fallback: Texts = Field(default=[], description="Takes over a turn in an outage: one model, or a list to try.")
    reviewer: Text = Field(default="", description="Reviews the work, in place of the session's model.")
    summarizer: Text = Field(default="", description="Writes summaries, in place of the session's model.")
    embeddings: Text = Field(default="", description="Searches earlier parts of a session by meaning.")
    transcription: Text = Field(default="", description="Turns dictation into text, in the web app.")
    speech: Text = Field(default="", description="Reads replies aloud, in the web app.")


SearchServiceName = Literal["brave", "tavily", "exa", "searxng", "duckduckgo"]


class WebSearch(Model):
    """The service that web_search asks."""

    model_config = ConfigDict(extra="forbid")  # A field that was ignored would send the queries somewhere else.

    service: Annotated[SearchServiceName, one_of(SearchServiceName)] | None = Field(
        default=None, description="By default it is SearXNG, or one whose key is in its variable, or DuckDuckGo."
    )
    base_url: Text = Field(default="", alias="baseURL", description="Its address, if that is not the usual one.")
    api_key: Text = Field(default="", repr=False, description="The key for that address.")
    api_key_env: Text = Field(default="", description="The variable that holds the key.")


class BudgetFields(Model):
    """Limits on the work for one message. Each is off at 0."""

    soft_input_tokens: Whole = Field(
        default=_DEFAULT_BUDGETS.soft_input_tokens,
        alias="turnSoftInputTokens",
        description="Past this many input tokens, the model is told to wrap up.",
    )
    hard_input_tokens: Whole = Field(
        default=_DEFAULT_BUDGETS.hard_input_tokens,
        alias="turnHardInputTokens",
        description="The most input tokens for one stretch of work.",
    )
    max_auto_continues: Whole = Field(
        default=_DEFAULT_BUDGETS.max_auto_continues,
        description="How often a new stretch begins while the plan is still open.",
    )
    compact_at_input_tokens: Whole = Field(
        default=_DEFAULT_BUDGETS.compact_at_input_tokens, description="A larger conversation is compacted."
    )
    native_task_tokens: Whole = Field(
        default=_DEFAULT_BUDGETS.native_task_tokens,
        alias="nativeTaskBudgetTokens",
        description="A task budget that Anthropic's models are told of.",
    )
    cost_usd: Amount = Field(
        default=_DEFAULT_BUDGETS.cost_usd, alias="turnCostUsd", description="The most dollars for one message."
    )
    daily_cost_usd: Amount = Field(
        default=_DEFAULT_BUDGETS.daily_cost_usd, description="The most dollars in a day, for all sessions together."
    )


class ThemeColours(Model):
    """Colours that replace the theme's."""

    primary: _Colour | None = Field(default=None, description="For focus and accents.")
    secondary: _Colour | None = Field(default=None, description="For lesser accents.")
    surface: _Colour | None = Field(default=None, description="Behind bars and dialogs.")
    muted: _Colour | None = Field(default=None, description="For secondary text.")


class ConfigFields(Model):
    """The settings of wakeline: ~/.wakeline/config.json, or a workspace's .wakeline/config.json."""

    json_schema: Text = Field(default="", alias="$schema", description="Where an editor finds this schema.")

    providers: Annotated[dict[str, ProviderEntry], _NO_NOTES] = Field(
        default={}, description="Keys, addresses and models, by provider."
    )
    roles: Roles = Field(default_factory=Roles, description="The model for each job, as PROVIDER/MODEL.")
    flow_providers: Texts = Field(
        default=[], description="Providers that a flow's nodes may use without asking, besides the session's."
    )
    effort: Annotated[Effort, one_of(Effort)] | None = Field(default=None, description="How hard the model reasons.")
    prompt_cache: Annotated[PromptCache, one_of(PromptCache)] = Field(
        default=_DEFAULTS.prompt_cache, description="Whether to use the provider's prompt caching."
    )
    max_tokens: _MaxTokens = Field(
        default=_DEFAULTS.max_tokens, description="The context window to plan with, or -1 for the model's."
    )
    max_messages: _MaxMessages = Field(
        default=_DEFAULTS.max_messages, description="The most messages that the model is sent, or -1 for no limit."
    )
    agent: Annotated[Text, AfterValidator(_normalise_agent)] = Field(
        default=_DEFAULTS.agent, description="react, codeact, memact, or a flow."
    )
    system_prompt: str = Field(default="", description="Takes the place of wakeline's own.")
    files_keep: Switch = Field(default=False, description="Whether attached files go with later messages too.")

    approvals: Annotated[Approvals, one_of(Approvals)] = Field(
        default=_DEFAULTS.approvals,
        description="What runs without asking: nothing (strict), reads (ask), edits too (edits), or all (auto).",
    )
    sandbox: Switch = Field(default=False, description="Whether commands are confined to the workspace.")
    sandbox_hosts: Texts = Field(
        default=[], description="The hosts that sandboxed commands may reach: pypi.org, *.example.com or host:port."
    )
    hooks: Hooks = Field(default_factory=Hooks, description="Your own commands, run around calls and after turns.")
    budgets: BudgetFields = Field(default_factory=BudgetFields, description="Limits for one message, and for a day.")
    max_iterations: Count = Field(default=_DEFAULTS.max_iterations, description="The most model calls for one message.")
    plan: Switch = Field(default=False, description="Whether nothing is changed until you approve a plan.")
    review: Switch = Field(default=False, description="Whether a turn's changes are reviewed before it ends.")
    review_max_rounds: Count = Field(default=_DEFAULTS.review_max_rounds, description="The most reviews of one turn.")
    check: Text = Field(default="", description="A command that a review runs, and that must pass.")
    disabled_rules: Texts = Field(default=[], description="The names of built-in rules to switch off.")
    pass_env: Texts = Field(default=[], description="Variables that commands are given, though they would be hidden.")

    diagnostics: Annotated[DiagnosticsMode, one_of(DiagnosticsMode)] = Field(
        default="on", description="What checks each change: language servers too (on), only wakeline (builtin), or off."
    )
    language_servers: Annotated[dict[str, LanguageServerEntry], _NO_NOTES] = Field(
        default={}, description="More language servers, by their names."
    )

    mcp_servers: Annotated[dict[str, _ServerEntry], _NO_NOTES] = Field(
        default={}, repr=False, description="MCP servers, by their names."
    )
    mcp_disabled: Texts = Field(default=[], description="What is switched off, as SERVER or SERVER::TOOL.")
    executor: Annotated[Text, AfterValidator(_normalise_executor)] = Field(
        default="", description="The MCP server on which the file and command tools run."
    )
    web_search: WebSearch = Field(default_factory=WebSearch, description="The service that web_search asks.")
    searxng_url: Text = Field(default="", alias="searxngURL", description="The SearXNG server for web searches.")

    port: _Port = Field(default=DEFAULT_PORT, description="The port of the gateway and the web app.")
    theme: Text = Field(default=DEFAULT_THEME, description="The name of a theme, built in or your own.")
    theme_colors: ThemeColours = Field(default_factory=ThemeColours, description="Colours that replace the theme's.")
    bell: Switch = Field(default=True, description="Whether the app rings when a long turn ends or needs you.")
    recent_workspaces: list[str] = Field(default=[], description="The folders that the app opened last.")


def parse_field(name: str, text: str, source: str) -> Any:
    """Read a flag or a variable as the field of that name, such as max_iterations. `source` names it in the error."""
    try:
        return TypeAdapter(ConfigFields.model_fields[name].rebuild_annotation()).validate_python(text)
    except ValidationError as error:
        raise UsageError(f"{source} {describe_error(error.errors()[0])}, not {text!r}.") from None
