from graders.models.agents import Agent
from graders.models.base import Immutable, QuotesConversations
from graders.models.conversations import Consensus, Conversation, Outcome, Transcript
from graders.models.criteria import Category, CriteriaVersion, ReviewMapping
from graders.models.reviews import FAIL, PASS, Review
from graders.models.uploads import UploadChunk

__all__ = [
    "FAIL",
    "PASS",
    "Agent",
    "Category",
    "Consensus",
    "Conversation",
    "CriteriaVersion",
    "Immutable",
    "Outcome",
    "QuotesConversations",
    "Review",
    "ReviewMapping",
    "Transcript",
    "UploadChunk",
]
