"""What tokens cost."""

from dataclasses import dataclass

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

    @classmethod
    def of(cls, model: Model) -> "Prices":
        read, write = model.cache_read_price, model.cache_write_price
        return cls(
            model.input_price,
            model.output_price,
            model.input_price if read is None else read,
            model.input_price if write is None else write,
        )

    def cost(self, fresh: float = 0, output: float = 0, *, read: float = 0, written: float = 0) -> float:
        """`fresh` is the input that was neither read from the cache nor written to it."""
        return (
            fresh * self.input + output * self.output + read * self.cache_read + written * self.cache_write
        ) / 1e6

    def typical_turn(self, cached_share: float = 0, input_tokens: int = TYPICAL_INPUT) -> float:
        return self.cost(input_tokens * (1 - cached_share), TYPICAL_OUTPUT, read=input_tokens * cached_share)
