"""What `turnout serve` prints once it answers: where to go, and a first request to try."""

import json
import socket

from django.conf import settings
from django.db import transaction

from accounts import keys
from accounts.audit import Actor
from accounts.links import first_owner_link
from config import web
from routing.configuration import versions

KEY_NAME = "quickstart"
_ACTOR = Actor.system("serve")
_REQUEST = {"model": "auto", "stream": True, "messages": [{"role": "user", "content": "Hello, who are you?"}]}


def greeting(listener: socket.socket, *, starter_is_loading: bool) -> str:
    """Until there is an owner, each call replaces the one-time link and the quickstart key."""
    address = settings.PUBLIC_URL or web.local_address(listener)
    lines = ["", f"Turnout is running. The portal is at {address}"]
    if not (settings.PUBLIC_URL or web.is_loopback(listener)):
        lines.append("Other machines can reach it too, over plain HTTP: use this machine's name or address.")
    link = first_owner_link()
    if link:
        lines += ["", "Become its first owner with this link, which works once:", f"  {address}{link}"]
    # With an owner the installation is in use: its logs get no more keys, and the last one keeps working.
    key = _replace_quickstart_key() if link else None
    lines += [
        "",
        "Try it:",
        f'  curl -N {address}/v1/chat/completions -H "Authorization: Bearer {key or "$TURNOUT_KEY"}" '
        f"-H \"Content-Type: application/json\" -d '{json.dumps(_REQUEST)}'",
        "This key is shown only now. Until there is an owner, each start replaces it."
        if key
        else "Set TURNOUT_KEY to a gateway key. The portal makes them, and so does `turnout key add NAME`.",
        "",
    ]
    if starter_is_loading:
        lines.append(
            "The starter model is loading (the first time, a 270 MB download). Requests wait for it."
        )
    elif not versions.current().config.models:
        lines.append("There is no model to answer yet: add a provider in the portal first.")
    return "\n".join([*lines, "Ctrl-C stops Turnout."])


@transaction.atomic
def _replace_quickstart_key() -> str | None:
    """None if someone has given the name to a key of their own, which is not ours to revoke."""
    if earlier := keys.live_keys().filter(name=KEY_NAME).first():
        if earlier.created_by != _ACTOR.name:
            return None
        keys.revoke_key(_ACTOR, earlier.pk)
    return keys.create_key(_ACTOR, KEY_NAME)[1]
