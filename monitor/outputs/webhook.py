"""Each event as the JSON body of a POST."""

import html
from hashlib import sha256

import msgspec

from monitor.config.receivers import WebhookOutput
from monitor.outputs.posting import Poster
from monitor.outputs.retrying import Entry, RetryingOutput
from monitor.storage.store import Store


class Webhook(RetryingOutput):
    batch_size = 1

    def __init__(self, config: WebhookOutput, store: Store) -> None:
        super().__init__(config.name, store)
        self._poster = Poster(config)

    def wants(self, entry: Entry) -> bool:
        """The receiver hears that an alarm was shelved, and nothing more of it until the shelf ends."""
        return entry.state != "shelved" or entry.event == "shelved"

    def attempt(self, entries: list[Entry]) -> None:
        for entry in entries:
            # Not the id alone: a journal restored from a backup gives some ids again.
            self._poster.post(_with_text(entry), {"Idempotency-Key": sha256(entry.body).hexdigest()[:32]})


def _with_text(entry: Entry) -> bytes:
    """Slack needs `text`. It reads `<...>` there as a link or a mention, and decodes only &, < and >."""
    text = html.escape(" ".join(entry.summary().split()), quote=False)
    return msgspec.json.encode(msgspec.json.decode(entry.body) | {"text": text, "mrkdwn": False})
