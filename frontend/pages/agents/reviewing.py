"""One conversation with the form to review it, on its own or as drawn from the queue."""

import json
from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.urls import reverse

from accounts.access import Rule
from core.discovery import gather
from frontend.pages.agents.agents import WordsField
from frontend.pages.agents.base import AgentView, Tab, agent_path
from frontend.pages.agents.transcript import passages
from frontend.views import FormPage, Page
from graders import labels, queue, reviews, searching, transcripts
from graders.criteria import OVERALL
from graders.models import FAIL, PASS, Conversation, Review


class ReviewForm(forms.Form):
    verdict = forms.ChoiceField(
        choices=[(PASS, "Pass"), (FAIL, "Fail")], error_messages={"required": "Choose pass or fail."}
    )
    critique = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 6, "placeholder": "What went wrong, or right, and at which turn?"}),
    )
    codes = WordsField(
        label="Open codes",
        required=False,
        widget=forms.TextInput(
            {"placeholder": "Short tags, with commas between", "list": "codes", "autocomplete": "off"}
        ),
    )
    # The conversation may grow while it is being read.
    turns = forms.IntegerField(widget=forms.HiddenInput)


class OneConversation(AgentView, FormPage):
    access, title, template_name, form_class = (
        Rule.REVIEW,
        "Conversation",
        "agents/conversation.html",
        ReviewForm,
    )

    @cached_property
    def conversation(self) -> Conversation:
        return self.agent.conversations.get(pk=self.kwargs["pk"])

    @cached_property
    def own_review(self) -> Review | None:
        return self.conversation.reviews.filter(
            reviewer=self.member.email, turns=self.conversation.turns
        ).first()

    def form_arguments(self) -> dict[str, Any]:
        own = self.own_review
        written = {"verdict": own.verdict, "critique": own.critique, "codes": own.codes} if own else {}
        return {"initial": {"turns": self.conversation.turns, **written}}

    def context(self) -> dict[str, Any]:
        steps = transcripts.steps(transcripts.load(self.conversation))
        return {
            "conversation": self.conversation,
            "passages": passages(steps),
            "calls": sum(step.kind == "call" for step in steps),
            "codes": queue.usual_codes(self.agent, self.member),
            **self.surroundings(),
        }

    def surroundings(self) -> dict[str, Any]:
        conversation = self.conversation
        visible = list(searching.find_reviews(self.agent, self.member, conversation=conversation.external_id))
        version = self.agent.current_criteria()
        panels = (
            gather("frontend.pages.agents", "panels")
            if reviews.may_see_verdicts(self.member, conversation)
            else []
        )
        return {
            "reviews": visible,
            "metadata": [
                (key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
                for key, value in conversation.metadata.items()
            ],
            "hidden_reviews": conversation.reviews.count() - len(visible),
            "categories": list(version.categories.all()) if version else [],
            "panels": [
                (one.template, shown) for one in panels if (shown := one.context(conversation)) is not None
            ],
        }

    def submit(self, form: ReviewForm) -> HttpResponse:
        review = reviews.IncomingReview(self.conversation.external_id, **form.cleaned_data)
        reviews.write_review(self.actor, self.agent, review)
        return self.after_saving()

    def after_saving(self) -> HttpResponse:
        return self.redirect(self.request.path, message="Your review is saved.")


def _queue_filters(request: HttpRequest) -> QueryDict:
    filters = QueryDict(mutable=True)
    filters.update({name: "on" for name in ("second", "held") if request.GET.get(name)})
    return filters


class Queued(OneConversation):
    """Shows the transcript alone: no other review, verdict, outcome or metadata, even to an admin."""

    title = "Review"

    def surroundings(self) -> dict[str, Any]:
        own = self.agent.reviews.filter(reviewer=self.member.email)
        return {
            "in_queue": True,
            "filters": _queue_filters(self.request).urlencode(),
            "written": own.count(),
            "previous": own.exclude(conversation=self.conversation).order_by("-updated_at").first(),
            "overall": labels.progress(self.agent, None)[OVERALL],
            "goal": labels.LABELS_TO_PUBLISH,
        }

    def after_saving(self) -> HttpResponse:
        return self.redirect(
            reverse("review-queue", args=[self.agent.name], query=_queue_filters(self.request))
        )


class Queue(AgentView, Page):
    """Sends the reviewer on to the drawn conversation's own address, so that a reload keeps it."""

    access, title, template_name = Rule.REVIEW, "Review", "agents/queue_empty.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        filters, skip = _queue_filters(request), request.GET.get("skip", "")
        drawn = queue.next_to_review(
            self.agent,
            self.member,
            second_opinion="second" in filters,
            held_out_only="held" in filters,
            skip=int(skip) if skip.isdecimal() and len(skip) < 19 else 0,
        )
        if drawn is None:
            return self.render(has_conversations=self.agent.conversations.exists())
        return self.redirect(reverse("review", args=[self.agent.name, drawn.pk], query=filters))


urlpatterns = [
    agent_path("review", Queue, "review-queue"),
    agent_path("review/<int:pk>", Queued, "review"),
    agent_path("conversations/<int:pk>", OneConversation, "conversation"),
]
tabs = [Tab("Queue", "review-queue", 10)]
