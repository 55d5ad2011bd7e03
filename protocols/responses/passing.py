"""A Responses request for a Responses provider: changed only where the model would refuse it."""

from protocols.chat.passing import late_system_as_user
from protocols.responses.to_provider import ENCRYPTED_REASONING
from protocols.seals import is_sealed
from protocols.survey import Survey
from protocols.target import Fitting
from protocols.wire import Json


def pass_through(request: Json, survey: Survey, fitting: Fitting) -> Json:
    target = fitting.target
    document: Json = request | {"model": target.model}
    if (limit := fitting.output_limit()) is not None:
        document["max_output_tokens"] = limit
    if target.reasoning == "None":
        fitting.remove(document, "reasoning")
        if document.get("include"):
            document["include"] = [each for each in document["include"] if each != ENCRYPTED_REASONING]
    if survey.needs_repair:
        document["input"] = [
            item for item in document["input"] if not is_sealed(item.get("encrypted_content"))
        ]
        fitting.drop("reasoning_history")
    if survey.has_late_system and target.mid_conversation_system is False:
        document["input"] = late_system_as_user(document["input"])
    return document
