"""The price of a request that has not been sent, from the same sums that price a reply."""

import litellm

from wakeline.providers.quotes import Price, Quote
from wakeline.providers.worker import catalogue

_SAMPLE_OUTPUT_TOKENS = 1000


def quote(request: Quote) -> Price:
    endpoint = request.endpoint
    declared = endpoint.declared.get("price")
    listed = catalogue.entry(endpoint)

    def cost(**counts: int) -> float:
        return catalogue.cost_usd(endpoint, litellm.Usage(prompt_tokens=request.input_tokens, **counts)) or 0.0

    # Some providers charge more for input that they write to their cache, and for the output of a long request.
    input_alone = cost(completion_tokens=0)
    input_written_to_cache = cost(completion_tokens=0, cache_creation_input_tokens=request.input_tokens)
    with_output = cost(completion_tokens=_SAMPLE_OUTPUT_TOKENS)
    input_usd = max(input_alone, input_written_to_cache)
    output_token_usd = max((with_output - input_alone) / _SAMPLE_OUTPUT_TOKENS, 0)

    if declared:
        knows_input = "input" in declared
        knows_output = "output" in declared
    elif endpoint.provider.free or endpoint.sign_in or endpoint.model.endswith(":free"):
        knows_input = knows_output = True
    else:  # litellm gives a price of 0 for many models whose price it does not know.
        knows_input = input_usd > 0
        knows_output = output_token_usd > 0
    return Price(
        input_usd=input_usd if knows_input else None,
        output_token_usd=output_token_usd if knows_output else None,
        most_output_tokens=listed.get("max_output_tokens"),
    )
