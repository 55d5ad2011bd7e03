"""Tells a request about a text's wording from the text that was pasted with it.

Shortening a page on deadlocks is no harder than shortening one on gardening, so the pasted part should
decide neither the route nor the complexity.
"""

import re

_TEXT_JOB = re.compile(
    r"""\b(?:
      su?mm?ari[sz]e | summary | sum\s(?:\w+\s){0,2}up | tl;?dr | gist | upshot | recap | takeaways?
    | condense | shorte[nr] | concise | boil | short\sversion | (?:key|main)\s(?:points?|ideas?)
    | bullet | action\sitems | title | headline | subject\sline
    | into\s(?:an?|one|two|three|a\sfew|\d+)\s(?:sentence|line|word|paragraph)s?
    | translat(?:e|ion) | (?:in|into|to)\s(?:plain\s)?(?:english|french|german|spanish|italian|dutch
        |portuguese|japanese|chinese|korean|polish|russian|arabic|hindi)
    | re-?write | reword | rephrase | paraphrase | polish | tighten | simplify | jargon | tone | soften
    | sounds?\s(?:more|less|\w+er) | (?:more|less)\s(?:formal|polite|casual|professional|rude|wordy)
    | friendlier | nicer | clearer | simpler | softer
    | proof-?read | grammar | spelling | (?<!\ba\s)typos? | punctuation
    | (?:fix|correct|check)\s(?:my|the|any)\s(?:english|mistakes|wording|writing)
    | (?:cut|trim|edit|word|clean\sup|tidy\sup)\s(?:this|these|my|for)
    | make\s(?:this|it)\s(?:sound|read|more|less|a\sbit) | brevity | label\sfor\sth(?:is|e) | (?:this|it)\ssay
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_POINTER = re.compile(r"\b(?:this|these|that|it|following|below|above|here|my|tl;?dr)\b|:$", re.IGNORECASE)
# Asking for more than wording makes the pasted text matter again.
_FURTHER_JOB = re.compile(
    r"\b(?:why|analy[sz]e|design|prove|solve|debug|implement|recommend|evaluate|critique|trade-?offs?|risks?"
    r"|root cause|expression|equation|code|function|class|method|query|script|module|service|app|api"
    r"|backend|frontend|repo|codebase|parser|component|library|tests?|efficient|robust|secure|scalable"
    r"|wrong|broken|fails?|crash(?:es)?|missing)\b",
    re.IGNORECASE,
)
# "Answer in English" and "keep it concise" are about the reply, and "write a poem" asks for a new text.
_ABOUT_THE_REPLY = re.compile(
    r"\b(?:answer|respond|response|explain|keep|be\s(?:\w+\s)?concise"
    r"|(?:write|create|generate|draft|compose)\b(?!.{0,40}(?:title|summary|headline|recap|subject|label)))\b",
    re.IGNORECASE,
)
_OWN_REQUEST = re.compile(
    r"(?:^|[.!?,]\s|\n)(?:please\s)?(?:write|create|generate|draft|design|build|implement|fix|find|give|list|make"
    r"|explain|describe|compare|prove|solve|tell|help|how|what|why|which|(?:can|could)\syou|i\s(?:need|want))\b",
    re.IGNORECASE,
)
# "Summary:" and "Title:" head a report of the writer's own; they do not ask for one.
_HEADING = re.compile(r"\W*(?:(?:bug|issue|problem)\s)?(?:summary|title|headline|tone|recap)\W*[:\n]", re.I)
_BREAK = re.compile(r"""(?<=[:?.!])\s+|\s*\n\s*|\s(?=["“])|\s-{1,2}\s""")
_LONGEST_REQUEST = 240
_SHORTEST_PASTE = 25


def split_request(text: str) -> tuple[str, str] | None:
    """The request and the pasted text, if the message opens or closes by asking to reword the rest."""
    for cut in list(_BREAK.finditer(text, 0, _LONGEST_REQUEST))[:3]:
        request, pasted = text[: cut.start()], text[cut.end() :]
        if _asks_for_wording(request, pasted) and not _FURTHER_JOB.search(_closing_line(pasted)):
            return request, pasted
    for cut in list(_BREAK.finditer(text, max(0, len(text) - _LONGEST_REQUEST)))[:-3:-1]:
        request, pasted = text[cut.end() :], text[: cut.start()]
        if _asks_for_wording(request, pasted) and not _OWN_REQUEST.search(pasted, 0, _LONGEST_REQUEST):
            return request, pasted
    return None


def _asks_for_wording(request: str, pasted: str) -> bool:
    job = _TEXT_JOB.search(request)
    if (
        not job
        or len(pasted) < _SHORTEST_PASTE
        or _FURTHER_JOB.search(request)
        or _HEADING.match(f"{request}:")
    ):
        return False
    if _ABOUT_THE_REPLY.search(request):
        return False
    return job.start() == 0 or len(request) < 40 or bool(_POINTER.search(request))


def _closing_line(text: str) -> str:
    """A closing question, or a short last paragraph: where a second request would stand."""
    end = text[-_LONGEST_REQUEST:]
    _, gap, paragraph = end.rpartition("\n\n")
    return paragraph if gap or end.endswith("?") else ""
