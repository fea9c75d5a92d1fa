"""Which model a node gets. One at another provider than the session's is used only once the user has agreed."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from wakeline.config.models.providers import PROVIDERS, canonical
from wakeline.config.models.skipped_settings import why_not_to_guess
from wakeline.config.session_settings import with_default_model
from wakeline.core import events as e
from wakeline.core.values import Settings, ToolCall
from wakeline.engine.context.request_prefix import warn_once
from wakeline.engine.model.replies import new_call_id
from wakeline.engine.runtime import Runtime
from wakeline.providers.discovery import NoModelError, complete_choice
from wakeline.tools.builtin.ask_user import ASK_USER
from wakeline.workflows.errors import NodeError
from wakeline.workflows.interpreter.needs import AskModel
from wakeline.workflows.work.models import settings_for

ChooseModel = Callable[[], Awaitable[None]]  # It finds the session's own model.

_STOP = "Stop"


async def agree_on_model(runtime: Runtime, need: AskModel, choose_model: ChooseModel) -> Settings | None:
    """Return the settings for this step's model, or None while the user is asked."""
    if _carry_on_asking(runtime):
        return None
    if await _needs_session_model(runtime, need):
        await choose_model()
    session = runtime.journal.state.settings
    settings = settings_for(runtime, need.provider, need.model)
    if settings.provider != session.provider:
        if session.provider and not _user_named(runtime, settings.provider):
            if not _apply_answer(runtime, settings):
                _ask(runtime, settings)
                return None
            return await agree_on_model(runtime, need, choose_model)
        warn_once(runtime, f"This flow uses {settings.provider}. --model puts another model in the place of its own.")
    if settings.model:
        return settings
    choice = await complete_choice(settings, runtime.setup.config)
    return choice.settings


async def _needs_session_model(runtime: Runtime, need: AskModel) -> bool:
    """Tell whether the session's model must be found: to use it, or to know whether the node's is somewhere else."""
    session = runtime.journal.state.settings
    config = runtime.setup.config
    if session.model_named:
        return True
    if session.provider:
        return False
    if not need.provider:
        return True
    if _user_named(runtime, canonical(need.provider)):
        return False
    default = with_default_model(session, config)
    if default.provider or default.model or default.base_url or why_not_to_guess(config):
        return True
    provider = PROVIDERS.get(canonical(need.provider))
    if provider and provider.free:
        return False
    try:
        await complete_choice(session, config)
    except NoModelError:
        return False
    return True


def _user_named(runtime: Runtime, provider: str) -> bool:
    """Tell whether the user has named this provider: in an earlier answer, in the config or in the run's input."""
    state = runtime.journal.state
    inputs = state.flow.run.input if state.flow else {}
    in_inputs = [value for pin, value in inputs.items() if "provider" in pin.lower() and isinstance(value, str)]
    named = (*state.settings.flow_providers, *runtime.setup.config.fields.flow_providers, *in_inputs)
    return provider in map(canonical, named)


def _is_question(call: ToolCall) -> bool:
    return call.name == ASK_USER.name and "other_provider" in call.arguments


def _use_label(provider: str) -> str:
    return f"Use {provider}"


def _keep_label(provider: str) -> str:
    return f"Keep to {provider}"


def _ask(runtime: Runtime, wanted: Settings) -> None:
    session = runtime.journal.state.settings
    question = (
        f"This flow would send its work to {wanted.model_name.rstrip('/')}, while the session uses "
        f"{session.model_name.rstrip('/')}. Which should it use?\n"
        "(To settle this in advance, give --model, or list the provider under flowProviders in config.json.)"
    )
    choices = [_keep_label(session.provider), _use_label(wanted.provider), _STOP]
    arguments = {"question": question, "choices": choices, "other_provider": wanted.provider}
    runtime.append(e.NodeCalled(ToolCall(new_call_id(runtime), ASK_USER.name, arguments), own=True))
    _carry_on_asking(runtime)


def _carry_on_asking(runtime: Runtime) -> bool:
    """If our question is open, see that the user has it. Tell whether it still awaits an answer.

    The question does not pass the gate, where a rule on ask_user would leave no way to go on.
    """
    if not runtime.state.calls:
        return False
    open_call = runtime.state.calls[0]
    call = open_call.call
    if not (open_call.of_node and _is_question(call)):
        return False
    if open_call.refusal:
        runtime.append(e.CallFinished(call.id, call.name, "ok", _STOP))
        return False
    if open_call.phase != "asking":
        choices = tuple(call.arguments["choices"])
        runtime.append(e.QuestionAsked(call.id, call.arguments["question"], choices, free_text=False))
    return True


def _apply_answer(runtime: Runtime, wanted: Settings) -> bool:
    """Record the user's answer in the session's settings. Return False if there is no answer yet."""
    session = runtime.journal.state.settings
    answer = _latest_answer(runtime)
    if answer == _STOP:
        raise NodeError(f"The run was stopped before it used {wanted.provider}. Resuming asks again.")
    if answer == _use_label(wanted.provider):
        changed = replace(session, flow_providers=(*session.flow_providers, wanted.provider))
    elif answer == _keep_label(session.provider):
        changed = replace(session, model_named=True)
    else:
        return False
    runtime.journal.append(e.SettingsChanged(changed))
    return True


def _latest_answer(runtime: Runtime) -> str | None:
    """Return the latest answer. It is used up once the run has failed, so that resuming after "Stop" asks again."""
    question_ids = set()
    answer = None
    for record in runtime.state.history:
        match record.event:
            case e.NodeCalled(call=call) if _is_question(call):
                question_ids.add(call.id)
            case e.CallFinished(call_id=finished_id, outcome="ok", output=output) if finished_id in question_ids:
                answer = output
            case e.TurnEnded(status="failed"):
                answer = None
    return answer
