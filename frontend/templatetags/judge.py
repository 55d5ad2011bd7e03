from typing import Any

from django import template

from evaluation import judge_agreement
from routing.configuration import versions

register = template.Library()


@register.inclusion_tag("traffic/judge_agreement_card.html")
def judge_agreement_card() -> dict[str, Any]:
    return {"agreement": judge_agreement.measure(versions.current().config.tuning)}
