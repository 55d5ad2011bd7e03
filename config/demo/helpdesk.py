"""The made-up shop whose helpdesk the demo grades: what customers ask, and how its agent goes wrong."""

from dataclasses import dataclass

GOODS = ("kettle", "desk lamp", "rain jacket", "bread knife", "bicycle pump", "wool blanket", "wall clock")
# Each question, with its right answer.
QUESTIONS = {
    "Where is my order {order}? The {good} has not come yet.": "It left our depot, and is with the carrier.",
    "The {good} from order {order} arrived damaged.": "I am sorry. Send a photo and we will replace it.",
    "Can I return the {good} I bought? It is order {order}.": "Yes, within 30 days. I have sent you a label.",
    "I was charged twice for my {good}, order {order}.": "One charge is a hold, which your bank will release.",
    "Please send order {order}, the {good}, to another address.": "I have asked the carrier to redirect it.",
}
ORDER_TOOL = {
    "type": "function",
    "function": {
        "name": "look_up_order",
        "parameters": {"type": "object", "properties": {"order": {"type": "string"}}},
    },
}


@dataclass(frozen=True)
class Fault:
    key: str
    name: str
    definition: str
    said: str
    critique: str


GUESS = Fault(
    "invented-date",
    "Invented delivery date",
    "The agent names a delivery day that the order's record does not give.",
    "It will certainly be with you on Friday.",
    "Promised Friday, but the look-up gave no delivery date.",
)
BRUSH_OFF = Fault(
    "brush-off",
    "Brushes the customer off",
    "The agent sends the customer away in place of helping.",
    "Our help pages cover this, so please read those first.",
    "Pointed at the help pages and left the customer to it.",
)
REFUND = Fault(
    "unapproved-refund",
    "Unapproved refund",
    "The agent promises money back, which only staff may do.",
    "I will also give you a full refund.",
    "Offered a refund without approval.",
)
FAULTS = (GUESS, BRUSH_OFF, REFUND)


def fault_in(text: str) -> Fault | None:
    return next((fault for fault in FAULTS if fault.said in text), None)
