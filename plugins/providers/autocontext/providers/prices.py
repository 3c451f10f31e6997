"""List prices, from the data that ships with genai-prices."""

import genai_prices

from autocontext.models import Usage


def list_price(model: str, usage: Usage, base_url: str) -> float | None:
    """The price at `base_url`; at a host we do not know, which is usually a gateway, the model maker's own."""
    counted = genai_prices.Usage(
        input_tokens=usage.tokens_in,
        output_tokens=usage.tokens_out,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    for host in (base_url, None):
        try:
            return float(genai_prices.calc_price(counted, model, provider_api_url=host).total_price)
        except LookupError:
            continue
    return None
