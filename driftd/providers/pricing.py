"""Work out what a reply cost, from the user's prices or else the list bundled with genai-prices."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version

from driftd.core import Price, Target, Usage, short_hash

_VENDORS = {
    "openai": "openai",
    "azure": "azure",
    "openrouter": "openrouter",
    "groq": "groq",
    "gemini": "google",
    "anthropic": "anthropic",
}
_DATED = re.compile(r"-\d{4}-?\d{2}-?\d{2}$")


def cost_usd(
    target: Target,
    served_model: str | None,
    usage: Usage,
    prices: Mapping[str, Price],
    billed_usd: float | None = None,
) -> float | None:
    """Return the cost, or None if it is unknown. `billed_usd` is what the provider said it was.

    A similar name does not match: the price of acme-1 is not used for acme-1-nano.
    """
    if usage.input_tokens is None or usage.output_tokens is None:
        return billed_usd
    model = served_model or target.model
    cached = min(usage.cached_tokens, usage.input_tokens)
    if price := target.price or prices.get(model) or prices.get(_DATED.sub("", model)):
        for_cached = price.input if price.cached_input is None else price.cached_input
        for_input = (usage.input_tokens - cached) * price.input + cached * for_cached
        return (for_input + usage.output_tokens * price.output) / 1e6
    if billed_usd is not None or target.is_application:
        return billed_usd
    if (vendor := _vendor_listing(model, target.provider, target.base_url)) is None:
        return None
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=cached,
        cache_write_tokens=min(usage.cache_write_tokens, usage.input_tokens - cached),
    )
    found = genai_prices.calc_price(tokens, model, provider_id=vendor, price_context=usage.terms)
    return float(found.total_price)


def how_to_price(target: Target) -> str:
    paths = ", and the paths input_tokens and output_tokens" * (target.provider == "http")
    return f"a price{paths}"


def is_priced(target: Target, prices: Mapping[str, Price]) -> bool:
    if target.provider == "http" and not {"input_tokens", "output_tokens"} <= target.paths.keys():
        return False
    says_cost = target.provider in ("mock", "openrouter")
    return says_cost or cost_usd(target, None, Usage(1, 1), prices) is not None


def prices_revision(target: Target, prices: Mapping[str, Price]) -> str:
    """It changes when a price may have changed, but not when the target's model does."""
    return short_hash([version("genai-prices"), target.price, prices], 8)


@cache
def _vendor_listing(model: str, provider: str, base_url: str | None) -> str | None:
    """The vendor under which the list has the model: that of the address, or the provider."""
    import genai_prices

    usage = genai_prices.Usage(input_tokens=1)
    with suppress(LookupError):
        if base_url:
            return genai_prices.calc_price(usage, model, provider_api_url=base_url).provider.id
    with suppress(LookupError):
        return genai_prices.calc_price(usage, model, provider_id=_VENDORS[provider]).provider.id
    return None
