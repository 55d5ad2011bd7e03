from typing import Any

from accounts.access import Rule
from feedback import queries
from frontend.pages.traffic.filters import ActivityFilters
from frontend.pages.traffic.rows import rows
from frontend.views import Action, Page
from routing import activity, explaining, lifting, searching
from routing.configuration import versions

PAGE_SIZE = 50


class ActivityLog(Page):
    access = Rule.VIEW
    template_name = "traffic/activity.html"
    fragment_name = "traffic/activity_rows.html"
    title = "Activity"

    def context(self) -> dict[str, Any]:
        activity.catch_up()
        config, cursor = versions.current().config, self.request.GET.get("cursor")
        form = ActivityFilters(self.request.GET, config)
        chosen = form.chosen()
        page = queries.search(**chosen, blind=self.member.reviews_blind).page(PAGE_SIZE, cursor)
        return {
            "form": form,
            "chosen": chosen,
            "page": page,
            "rows": rows(page.entries, self.member),
            "is_live": not cursor,
            "judge": config.middleware.judge,
            "reach": searching.REACH,
        }


class ActivityEntry(Page):
    access = Rule.VIEW
    template_name = "traffic/entry.html"
    title = "Request"

    def context(self) -> dict[str, Any]:
        activity.catch_up()
        entry = searching.entry(self.kwargs["id"])
        prices = entry.details.get("prices", {})
        fresh = entry.input_tokens - entry.cache_read_tokens - entry.cache_write_tokens
        parts = (
            ("Input", fresh, "input"),
            ("Read from cache", entry.cache_read_tokens, "cacheRead"),
            ("Written to cache", entry.cache_write_tokens, "cacheWrite"),
            ("Output", entry.output_tokens, "output"),
        )
        prompt = entry.preview if self.member.can_review else searching.short_preview(entry)
        return {
            "entry": entry,
            "prompt": prompt,
            "is_cut": entry.preview_cut or len(prompt) < len(entry.preview),
            "row": rows([entry], self.member)[0],
            "model_choice": explaining.model_choice(entry),
            "privacy": explaining.privacy(entry),
            "origins": lifting.standing_origins(entry),
            "charges": [
                (label, tokens, prices[price], tokens * prices[price] / 1e6)
                for label, tokens, price in parts
                if tokens and prices
            ],
        }


class LiftMarks(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        lifting.lift(self.actor, self.kwargs["id"])
        return "The marks are lifted."
