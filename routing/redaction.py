"""What may be kept of a prompt, and of anything that could quote one."""

import re
from dataclasses import dataclass

PREVIEW_LENGTH = 160
LONGEST_KEPT = 100_000
HIDDEN = "[masked]"

_KEY_PREFIXES = "sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|gsk|xai|npm|pypi|whsec|turnout"
_LABELS = "password|passwd|passphrase|pwd|secret|token|(?:api|access|secret|private|account)[ _-]?key"
# As in `a=b`, `a   = b`, `"a": b`, `\"a\": b`, `a => b`, `a := b` and `**a:** b`.
_ASSIGNS = r"""(?:\\?["']|\*\*)?[ \t]{0,40}(?:=>|:=|:\*\*|[:=])[ \t]{0,40}"""
_VALUE = r"""(?:\\?"[^"\n]{1,200}"|'[^'\n]{1,200}'|[^\s,;]{4,})"""

# Each pattern keeps its first group. It is tried only on text that has one of the lower-case clues beside
# it, because looking for those takes a twentieth of the time.
_CREDENTIALS = [
    (clues, re.compile(pattern))
    for clues, pattern in (
        (
            ("private key",),
            r"()-----BEGIN[A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?s:.*?)(?:-----END[A-Z ]{0,40}-----|\Z)",
        ),
        (("-", "_"), rf"()\b(?:{_KEY_PREFIXES})[-_][\w-]{{12,}}"),
        (
            ("akia", "asia", "aiza", "ya29."),
            r"()\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|ya29\.[\w.-]{20,})",
        ),
        (("eyj",), r"()(?<![\w-])eyJ[\w-]{8,}\.[\w.-]{8,}"),
        (("://",), r"(://[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)"),
        (("://",), r"(hooks\.slack\.com/services/|[?&](?i:key|sig|(?:x-amz-)?signature)=)[\w%/+=-]{16,}"),
        (
            ("bearer ", "basic ", ": token "),
            r"((?:\b(?:(?i:bearer)|Basic)|: [Tt]oken) )(?=[A-Za-z]*[\d._~+/=-])[\w.~+/=-]{12,}",
        ),
        (("cookie: ",), r"((?i:cookie): [\w.-]{1,100}=)[^\n\"']{4,}"),
        (("curl ",), r"""( (?:-u|--user) ["']?[^\s:]{1,100}:)[^\s"']{4,}"""),
        (
            ("pass", "pwd", "secret", "token", "key"),
            rf"((?i:{_LABELS})(?:{_ASSIGNS}| is (?=\S{{0,60}}\d))|_(?:PASS|KEY)="
            rf"|--(?:{_LABELS}) (?=\S{{0,60}}\d)){_VALUE}",
        ),
    )
]
_CLUES = [(clue, pattern) for clues, pattern in _CREDENTIALS for clue in clues]


@dataclass(frozen=True, slots=True)
class Preview:
    text: str = ""
    cut: bool = False
    masked: bool = False


def mask_credentials(text: str) -> str:
    lower = text.lower()
    for pattern in {pattern: None for clue, pattern in _CLUES if clue in lower}:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


def preview(text: str, store_prompts: str, length: int = PREVIEW_LENGTH) -> Preview:
    """`text` as the State:StorePrompts setting allows it to be stored."""
    if store_prompts == "Off":
        return Preview(cut=bool(text))
    text = text[: LONGEST_KEPT + 1].replace("\0", "")
    if store_prompts == "On":
        return Preview(text[:LONGEST_KEPT], len(text) > LONGEST_KEPT)
    # Masking looks past the cut, so that a credential which straddles it is still recognised.
    masked = mask_credentials(text[: length + 250])[:length]
    return Preview(masked, len(text) > length, masked != text[:length])
