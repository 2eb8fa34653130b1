"""The tokens and the cost that a reply reports, under each provider's names for them."""

from collections.abc import Mapping
from typing import Any

from jazz_workers.core.billing.money import Usage, to_nanousd

XAI_TICKS_PER_USD = 10**10
MAX_CREDIBLE_USD = 10_000


def usage_in(reported: Mapping[str, Any] | None) -> Usage | None:
    """Return the token counts of a reply, or None if it has none that can be true."""
    if not reported or not reported.get("prompt_tokens"):
        return None
    details = reported.get("prompt_tokens_details") or {}
    cached = ("prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens", "cache_read_input_tokens")
    counts = {
        "prompt": reported["prompt_tokens"],
        "completion": reported.get("completion_tokens"),
        "cached": details.get("cached_tokens") or next(filter(None, map(reported.get, cached)), 0),
        "cache_written": reported.get("cache_creation_input_tokens") or details.get("cache_write_tokens"),
    }
    usage = Usage.model_validate({name: count or 0 for name, count in counts.items()})
    # xAI and Gemini leave reasoning out of `completion_tokens`, and bill it as output. It shows in the total.
    if (apart := int(reported.get("total_tokens") or 0) - usage.total) > 0:
        usage = usage.model_copy(update={"completion": usage.completion + apart})
    return usage if all(0 <= count < 10**9 for count in vars(usage).values()) else None


def anthropic_usage_in(reported: Mapping[str, Any]) -> Usage | None:
    """Anthropic leaves cached input out of its count. If it has worked in several rounds, each has its own counts."""

    def total(name: str) -> int:
        return sum(counts.get(name) or 0 for counts in reported.get("iterations") or [reported])

    cache = {name: total(name) for name in ("cache_read_input_tokens", "cache_creation_input_tokens")}
    prompt = total("input_tokens") + sum(cache.values())
    return usage_in({"prompt_tokens": prompt, "completion_tokens": total("output_tokens"), **cache})


def cost_in(reported: Mapping[str, Any] | None) -> int | None:
    """Return what the provider says a reply cost, as OpenRouter, xAI, Perplexity and DeepInfra do."""
    if not reported:
        return None
    cost = reported.get("cost") or reported.get("estimated_cost")
    usd = _amount(cost.get("total_cost") if isinstance(cost, dict) else cost)
    usd = usd or _amount(reported.get("cost_in_usd_ticks")) / XAI_TICKS_PER_USD
    if reported.get("is_byok"):  # With the user's own key, OpenRouter's `cost` is only its fee.
        upstream = _amount((reported.get("cost_details") or {}).get("upstream_inference_cost"))
        usd = upstream and usd + upstream
    return to_nanousd(usd) if 0 < usd < MAX_CREDIBLE_USD else None


def _amount(value: object) -> float:
    return value if isinstance(value, int | float) else 0
