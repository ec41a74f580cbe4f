"""Each event as the JSON body of a POST."""

from hashlib import sha256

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
            self._poster.post(entry.body, {"Idempotency-Key": sha256(entry.body).hexdigest()[:32]})
