"""Which model a node gets. One at another provider than the session's is used only once the user has agreed."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from wakeline.config.model_names import choose_model
from wakeline.config.providers import PROVIDERS, canonical
from wakeline.config.settings import with_default_model
from wakeline.config.skipped_settings import why_not_to_guess
from wakeline.core import events as e
from wakeline.core.values import Settings, ToolCall
from wakeline.engine.context.request_prefix import warn_once
from wakeline.engine.replies import call_id
from wakeline.engine.runtime import Runtime
from wakeline.providers.discovery import NoModelError, complete_choice
from wakeline.workflows.definition.pin_values import NodeError
from wakeline.workflows.interpreter.needs import Consult

_STOP = "Stop"


def settings_for(runtime: Runtime, provider: str, model: str) -> Settings:
    """The one that the user named; else the one that the node does; else the session's, which may be still unchosen."""
    own = runtime.journal.state.settings
    if own.model_named:
        return own
    if provider and canonical(provider) != own.provider:
        return replace(
            choose_model(own, provider, model or None, runtime.setup.config), base_url=None
        )  # A flow names none.
    return replace(own, model=model or own.model)


async def agreed_settings(step: Runtime, need: Consult, choose: Callable[[], Awaitable[None]]) -> Settings | None:
    """Give the settings for this step's model, or None while the user is asked. `choose` finds the session's own."""
    if _awaits_answer(step):
        return None
    if await _needs_the_sessions_model(step, need):
        await choose()
    own, settings = step.journal.state.settings, settings_for(step, need.provider, need.model)
    if settings.provider != own.provider:
        if own.provider and not _is_named(step, settings.provider):
            if not _take_answer(step, settings):
                return None
            return await agreed_settings(step, need, choose)
        warn_once(step, f"This flow uses {settings.provider}. --model puts another model in the place of its own.")
    return settings if settings.model else (await complete_choice(settings, step.setup.config))[0]


async def _needs_the_sessions_model(step: Runtime, need: Consult) -> bool:
    """It is needed to be used, or to know whether the node's model is somewhere else."""
    own, config = step.journal.state.settings, step.setup.config
    if own.model_named or not need.provider:
        return own.model_named or not own.provider
    if own.provider or _is_named(step, canonical(need.provider)):
        return False
    usual = with_default_model(own, config)
    if usual.provider or usual.model or usual.base_url or why_not_to_guess(config):
        return True
    if (provider := PROVIDERS.get(canonical(need.provider))) and provider.free:
        return False
    try:
        await complete_choice(own, config)
    except NoModelError:
        return False
    return True


def _is_named(step: Runtime, provider: str) -> bool:
    state = step.journal.state
    inputs = state.flow.run.input if state.flow else {}
    given = [value for pin, value in inputs.items() if "provider" in pin.lower() and isinstance(value, str)]
    named = (*state.settings.flow_providers, *step.setup.config.fields.flow_providers, *given)
    return provider in map(canonical, named)


def _is_question(call: ToolCall) -> bool:
    return call.name == "ask_user" and "other_provider" in call.arguments


def _awaits_answer(step: Runtime) -> bool:
    """The question does not pass the gate, where a rule on ask_user would leave no way to go on."""
    for open_call in step.state.calls[:1]:
        call = open_call.call
        if not (open_call.of_node and _is_question(call)):
            continue
        if open_call.refusal:
            step.append(e.CallFinished(call.id, call.name, "ok", _STOP))
            continue
        if open_call.phase != "asking":
            choices = tuple(call.arguments["choices"])
            step.append(e.QuestionAsked(call.id, call.arguments["question"], choices, free_text=False))
        return True
    return False


def _take_answer(step: Runtime, wanted: Settings) -> bool:
    """Record the user's answer in the session's settings, or else ask them and give False."""
    own = step.journal.state.settings
    use, keep = f"Use {wanted.provider}", f"Keep to {own.provider}"
    answer = _standing_answer(step)
    if answer == _STOP:
        raise NodeError(f"The run was stopped before it used {wanted.provider}. Resuming asks again.")
    if answer == use:
        step.journal.append(e.SettingsChanged(replace(own, flow_providers=(*own.flow_providers, wanted.provider))))
        return True
    if answer == keep:
        step.journal.append(e.SettingsChanged(replace(own, model_named=True)))
        return True
    question = (
        f"This flow would send its work to {wanted.model_name.rstrip('/')}, while the session uses "
        f"{own.model_name.rstrip('/')}. Which should it use?\n"
        "(To settle this in advance, give --model, or list the provider under flowProviders in config.json.)"
    )
    arguments = {"question": question, "choices": [keep, use, _STOP], "other_provider": wanted.provider}
    step.append(e.NodeCalled(ToolCall(call_id(step), "ask_user", arguments), own=True))
    _awaits_answer(step)
    return False


def _standing_answer(step: Runtime) -> str | None:
    """An answer is used up once the run has failed, so that resuming after "Stop" asks again."""
    questions, answer = set(), None
    for record in step.state.history:
        match record.event:
            case e.NodeCalled(call=call) if _is_question(call):
                questions.add(call.id)
            case e.CallFinished(call_id=answered, outcome="ok", output=output) if answered in questions:
                answer = output
            case e.TurnEnded(status="failed"):
                answer = None
    return answer
