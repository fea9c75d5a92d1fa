"""Getting past an image or a signature that the provider refuses, and that would be in every later request too."""

from wakeline.core import events as e
from wakeline.core.values import Json
from wakeline.engine.context.withheld import Content, without
from wakeline.engine.runtime import Runtime
from wakeline.providers.protocol import ModelError

_NOTICES = {
    "images": "The images so far are left out from now on.",
    "reasoning": "The model's reasoning so far is left out from now on.",
}
_EACH_AND_THEN_BOTH: list[tuple[Content, ...]] = [("images",), ("reasoning",), ("images", "reasoning")]


class RefusedContent:
    """Follows the attempts at one request, and takes out of it the content that is refused.

    Content that an error names is left out for good. If the error names nothing that we know, the request is tried
    without each kind of content in turn. That becomes final only if it succeeds, so a wrong guess loses nothing.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._messages: list[Json] = []
        self._on_trial: tuple[Content, ...] = ()
        self._tried: list[tuple[Content, ...]] = []
        self._first_refusal: ModelError | None = None

    def applied_to(self, messages: list[Json]) -> list[Json]:
        """Return the messages to send in the next attempt."""
        self._messages = messages
        for content in self._on_trial:
            messages = without(content, messages)
        return messages

    def withhold_what_is_named(self, error: ModelError, failure: e.ModelFailed) -> bool:
        """Record the failure and leave out the content that it names, if there is any. Tell whether there was."""
        if error.kind not in ("bad_image", "bad_signature"):
            return False
        content: Content = "images" if error.kind == "bad_image" else "reasoning"
        if content in self._on_trial or not self._has(content):
            return False
        self._runtime.append(failure)
        self._runtime.append(e.ContentWithheld(content))
        if content == "images":  # A signature covers all before it, so it is no news that a compaction has voided one.
            self._tell_user(content, error)
        return True

    def begin_next_trial(self, error: ModelError) -> bool:
        """Choose what the next attempt goes without. Tell whether anything is left that is worth a try."""
        if not error.is_unexplained:
            return False
        # A server's own error is more likely an outage, which may end just as a trial is made. So less is put at risk.
        trials: list[tuple[Content, ...]] = [("images",)] if error.is_outage else _EACH_AND_THEN_BOTH
        for trial in trials:
            if trial not in self._tried and all(map(self._has, trial)):
                self._tried.append(trial)
                self._on_trial = trial
                self._first_refusal = self._first_refusal or error
                return True
        return False

    def confirm_trial(self) -> None:
        """Leave out for good what the attempt that has succeeded went without."""
        for content in self._on_trial:
            assert self._first_refusal
            self._runtime.append(e.ContentWithheld(content))
            self._tell_user(content, self._first_refusal)

    def error_to_report(self, last: ModelError) -> ModelError:
        """Return the refusal of the request as it was, in place of one that a trial may have caused."""
        if self._first_refusal and (last.is_unexplained or last.kind == "bad_signature"):
            return self._first_refusal
        return last

    def _has(self, content: Content) -> bool:
        return without(content, self._messages) != self._messages

    def _tell_user(self, content: Content, error: ModelError) -> None:
        self._runtime.append(e.NoticeShown(f"{_NOTICES[content]} {error.message}", "warning"))
