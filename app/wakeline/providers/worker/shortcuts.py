"""Leaving out work that litellm does for its proxy server and its logs, neither of which we use."""

import litellm
from litellm.litellm_core_utils.litellm_logging import Logging


def install() -> None:
    # It prices each reply twice, and loads a tokenizer to do so. Ours is priced once, by `catalogue.cost_usd`.
    Logging.response_cost_calculator = lambda *_, **__: None
    # It imports the proxy, to look in every message for files that were uploaded to one.
    litellm.main.update_messages_with_model_file_ids = lambda messages, **_: messages
    # It validates every message at each step, to find unanswered searches for tools. We answer every call.
    litellm.main._history_without_unanswered_tool_search_calls = lambda *_: None
