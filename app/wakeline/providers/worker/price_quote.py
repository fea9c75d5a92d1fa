"""The price of a request that has not been sent, from the same sums that price a reply."""

import litellm

from wakeline.providers.quotes import Price, Quote
from wakeline.providers.worker import catalogue


def quote(request: Quote) -> Price:
    endpoint, tokens = request.endpoint, request.input_tokens
    declared, listed = endpoint.declared.get("price"), catalogue.entry(endpoint)

    def cost(**counts: int) -> float:
        return catalogue.cost_usd(endpoint, litellm.Usage(prompt_tokens=tokens, **counts), 0) or 0.0

    plain = cost(completion_tokens=0)
    # Some providers charge more for input that they write to their cache, and for the output of a long request.
    input_usd = max(plain, cost(completion_tokens=0, cache_creation_input_tokens=tokens))
    output_token_usd = max((cost(completion_tokens=1000) - plain) / 1000, 0)
    if declared:
        knows_input, knows_output = "input" in declared, "output" in declared
    elif endpoint.provider.free or endpoint.sign_in or endpoint.model.endswith(":free"):
        knows_input = knows_output = True
    else:  # litellm gives a price of 0 for many models whose price it does not know.
        knows_input, knows_output = input_usd > 0, output_token_usd > 0
    return Price(
        input_usd=input_usd if knows_input else None,
        output_token_usd=output_token_usd if knows_output else None,
        most_output_tokens=listed.get("max_output_tokens"),
    )
