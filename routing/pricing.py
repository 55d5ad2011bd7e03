"""What tokens cost."""

from dataclasses import dataclass, replace

from protocols.outcome import Usage
from routing.configuration.document import Model

TYPICAL_INPUT = 1000
TYPICAL_OUTPUT = 500


@dataclass(frozen=True, slots=True)
class Prices:
    """Per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    hour_cache_write: float

    @classmethod
    def of(cls, model: Model) -> "Prices":
        read, write, hour = model.cache_read_price, model.cache_write_price, model.hour_cache_write_price
        return cls(
            model.input_price,
            model.output_price,
            model.input_price if read is None else read,
            model.input_price if write is None else write,
            2 * model.input_price if hour is None else hour,
        )

    def paid_for(self, usage: Usage) -> "Prices":
        """With the mean price of this call's cache writes, which may have had both lifetimes."""
        if not usage.hour_write_tokens:
            return self
        share = usage.hour_write_tokens / usage.cache_write_tokens
        return replace(self, cache_write=share * self.hour_cache_write + (1 - share) * self.cache_write)

    def cost(self, fresh: float = 0, output: float = 0, *, read: float = 0, written: float = 0) -> float:
        """`fresh` is the input that was neither read from the cache nor written to it."""
        return (
            fresh * self.input + output * self.output + read * self.cache_read + written * self.cache_write
        ) / 1e6

    def typical_turn(self, cached_share: float = 0, input_tokens: int = TYPICAL_INPUT) -> float:
        return self.cost(input_tokens * (1 - cached_share), TYPICAL_OUTPUT, read=input_tokens * cached_share)
