"""List prices, from the data that ships with genai-prices."""

import genai_prices

from autocontext.models import Usage


def list_price(model: str, usage: Usage, price_list: str) -> float | None:
    """With no list named, the host is usually a gateway, and the price is that of the model's maker."""
    counted = genai_prices.Usage(
        input_tokens=usage.tokens_in,
        output_tokens=usage.tokens_out,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
    )
    try:
        return float(genai_prices.calc_price(counted, model, provider_id=price_list or None).total_price)
    except LookupError:
        return None
