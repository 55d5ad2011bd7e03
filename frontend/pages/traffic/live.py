from typing import Any

from channels.generic.websocket import AsyncJsonWebsocketConsumer

from accounts.access import Rule
from routing.activity import LIVE_GROUP


class LiveActivity(AsyncJsonWebsocketConsumer):
    """Sends the ids of new entries. The page then fetches its rows, which also brings badges on older ones."""

    access = Rule.VIEW
    groups = [LIVE_GROUP]

    async def receive(
        self, text_data: str | None = None, bytes_data: bytes | None = None, **kwargs: Any
    ) -> None:
        """The page has nothing to say."""

    async def activity_stored(self, event: dict[str, Any]) -> None:
        await self.send_json({"ids": event["ids"]})
