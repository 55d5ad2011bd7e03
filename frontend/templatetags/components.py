"""The portal's components. Their markup is in templates/components."""

import html
import json
from itertools import groupby
from typing import Any

from django import template
from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.template.loader import render_to_string
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import format_html

from core.models import Job
from core.paging import Slice
from frontend import navigation

register = template.Library()

_TONE_ICONS = {"good": "check", "warn": "alert", "bad": "x", "info": "info"}
# Plotly reads a subset of HTML in every label. Only these keys, which we write ourselves, may use it.
_PLOTLY_MARKUP = ("hovertemplate", "texttemplate")


@register.simple_tag
def icon(name: str) -> str:
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("portal/icons.svg"), name
    )


@register.simple_tag
def badge(text: str, tone: str = "", title: str = "") -> str:
    """Each tone has an icon, so that colour never carries the meaning alone."""
    mark = icon(_TONE_ICONS[tone]) if tone in _TONE_ICONS else ""
    tooltip = format_html(' title="{}"', title) if title else ""
    return format_html('<span class="badge {}"{}>{}{}</span>', tone, tooltip, mark, text)


@register.simple_block_tag
def notice(content: str, tone: str = "info") -> str:
    return format_html('<div class="notice {}">{}<div>{}</div></div>', tone, icon(_TONE_ICONS[tone]), content)


@register.simple_block_tag
def empty_state(content: str, title: str, symbol: str = "inbox") -> str:
    """Its content says what to do next, and has the button."""
    return format_html('<div class="empty">{}<h2>{}</h2>{}</div>', icon(symbol), title, content)


@register.simple_block_tag
def dialog(content: str, id: str, title: str, open: Any = False) -> str:
    """Opened by a button with `data-open="ID"`, or on load if `open`."""
    return render_to_string(
        "components/dialog.html", {"content": content, "id": id, "title": title, "open": open}
    )


@register.inclusion_tag("components/stat.html")
def stat(label: str, value: Any, note: str = "", href: str = "") -> dict[str, Any]:
    return {"label": label, "value": value, "note": note, "href": href}


@register.inclusion_tag("components/post_button.html")
def post_button(
    label: str, url_name: str, *args: Any, confirm: str = "", style: str = "", **fields: Any
) -> dict[str, Any]:
    """A button that posts to an `Action`. Further keywords become hidden fields."""
    url = reverse(url_name, args=args)
    return {"label": label, "url": url, "confirm": confirm, "style": style, "fields": list(fields.items())}


@register.simple_tag(takes_context=True)
def tab(context: Any, label: str, url_name: str, *args: Any) -> str:
    url = reverse(url_name, args=args)
    current = "page" if context.request.path == url else "false"
    return format_html('<a href="{}" aria-current="{}">{}</a>', url, current, label)


@register.inclusion_tag("components/copyable.html")
def copyable(text: str) -> dict[str, Any]:
    return {"text": text}


@register.simple_block_tag
def snippet(content: str) -> str:
    """`copyable` for text that is written in the template."""
    return render_to_string("components/copyable.html", {"text": html.unescape(content.strip())})


@register.inclusion_tag("components/diff.html")
def diff(unified: str) -> dict[str, Any]:
    kinds = {"+": "added", "-": "removed", "@": "hunk"}
    runs = groupby(unified.splitlines(), lambda line: kinds.get(line[:1], ""))
    return {"runs": [(kind, "\n".join(lines)) for kind, lines in runs]}


@register.inclusion_tag("components/pager.html", takes_context=True)
def pager(context: Any, page: Slice) -> dict[str, Any]:
    return {"page": page, "cursor": context.request.GET.get("cursor")}


@register.inclusion_tag("components/job.html", takes_context=True)
def job_progress(context: Any, job: Job | None) -> dict[str, Any]:
    """Follows an unfinished job and reloads the page when it ends. A failed job shows its error."""
    return {"job": job, "user": context.request.user}


@register.inclusion_tag("components/chart.html")
def chart(figure: dict[str, Any], label: str, size: str = "") -> dict[str, Any]:
    """`figure` is Plotly's `{data, layout}`. A colour may be a theme's, as in "var(--good)"."""
    return {"figure": _as_text(figure), "label": label, "size": size}


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item if key in _PLOTLY_MARKUP else _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_text(item) for item in value]
    # In a legend, Plotly also fills in %{name}.
    return html.escape(value, quote=False).replace("%{", "%&#123;") if isinstance(value, str) else value


@register.inclusion_tag("components/sidebar.html", takes_context=True)
def sidebar(context: Any) -> dict[str, Any]:
    return {"links": navigation.sidebar(context.request), "user": context.request.user}


@register.inclusion_tag("components/demo_note.html")
def demo_note() -> dict[str, Any]:
    return {"is_demo": settings.IS_DEMO}


@register.filter
def pretty_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, cls=DjangoJSONEncoder)
