"""What may be kept of a prompt, and of anything that could quote one."""

import re
from dataclasses import dataclass

PREVIEW_LENGTH = 160
LONGEST_KEPT = 100_000
HIDDEN = "[masked]"

_CREDENTIAL = re.compile(
    r"""
      -----BEGIN[A-Z ]{0,30}PRIVATE\ KEY-----[^-]*(?:-----END[A-Z ]{0,30}PRIVATE\ KEY-----)?
    | \b(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|gsk|xai|npm|pypi|turnout|trn)[-_][\w-]{12,}
    | \b(?:AKIA|ASIA)[A-Z0-9]{16}\b
    | \bAIza[\w-]{30,}
    | (?<![\w-])eyJ[\w-]{8,}\.[\w.-]{8,}
    | (?P<scheme>://[^\s:/@]{0,100}:)[^\s@/]{1,200}(?=@)
    | (?P<bearer>\b(?:[Bb]earer|Basic)\ )(?=[A-Za-z]*[\d._~+/=-])[\w.~+/=-]{12,}
    | (?P<label>(?i:password|passwd|passphrase|pwd|secret|token|(?:api|access|secret|private|account)[\ _-]?key)
        (?:["']?\ ?[:=]\ ?|\ is\ (?=\S{0,60}\d)))(?:"[^"\n]{1,200}"|'[^'\n]{1,200}'|[^\s,;]{4,})
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Preview:
    text: str = ""
    cut: bool = False
    masked: bool = False


def mask_credentials(text: str) -> str:
    return _CREDENTIAL.sub(
        lambda found: (found["scheme"] or found["bearer"] or found["label"] or "") + HIDDEN, text
    )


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
