from graders.models.agents import Agent
from graders.models.base import Immutable, QuotesConversations
from graders.models.captures import Capture, CaptureBatch, CapturedKey, CapturedTurn, WaitingOutcome
from graders.models.conversations import Consensus, Conversation, Outcome, Transcript
from graders.models.criteria import Category, CriteriaVersion, ReviewMapping
from graders.models.drafts import Draft, GraderStatus, Proposal, PublishedGrader
from graders.models.reviews import FAIL, PASS, Review
from graders.models.rollouts import Arm, Assignment, Look, Rollout, TeachingCategory
from graders.models.uploads import UploadChunk
from graders.models.verdicts import RULED, AlignmentResult, AllowanceUse, Cause, Grade, State, Verdict

__all__ = [
    "FAIL",
    "PASS",
    "RULED",
    "Agent",
    "AlignmentResult",
    "AllowanceUse",
    "Arm",
    "Assignment",
    "Capture",
    "CaptureBatch",
    "CapturedKey",
    "CapturedTurn",
    "Category",
    "Cause",
    "Consensus",
    "Conversation",
    "CriteriaVersion",
    "Draft",
    "Grade",
    "GraderStatus",
    "Immutable",
    "Look",
    "Outcome",
    "Proposal",
    "PublishedGrader",
    "QuotesConversations",
    "Review",
    "ReviewMapping",
    "Rollout",
    "State",
    "TeachingCategory",
    "Transcript",
    "UploadChunk",
    "Verdict",
    "WaitingOutcome",
]
