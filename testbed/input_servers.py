"""A real MQTT broker and a real OPC UA server, on loopback."""

import asyncio
import getpass
import json
import socket
import subprocess
import threading

from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole

from monitor.demo.reactor import TAGS
from testbed.support import eventually, free_port, program


class Broker:
    """A real Mosquitto, which keeps its sessions across a restart unless told to forget."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process = None

    def start(self, *more_lines):
        lines = [
            f"user {getpass.getuser()}",
            "per_listener_settings true",
            "persistence true",
            f"persistence_location {self.folder}/",
            "max_queued_messages 100000",
            f"listener {self.port} 127.0.0.1",
            "allow_anonymous true",
            *more_lines,
        ]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        command = [program("mosquitto"), "-c", self.folder / "mosquitto.conf"]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        eventually(self._listens)
        return self

    def _listens(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self, forget=False):
        if self.process:
            self.process.terminate()
            self.process.wait()
        if forget:
            (self.folder / "mosquitto.db").unlink()

    def publish(self, messages, retain=False):
        """(topic, payload) pairs. A dict goes as JSON."""
        from paho.mqtt import publish

        publish.multiple(
            [
                (topic, json.dumps(body) if isinstance(body, dict) else body, 1, retain)
                for topic, body in messages
            ],
            "127.0.0.1",
            self.port,
        )


class Plc:
    def __init__(self, tags=TAGS):
        self.tags = tags
        self.url = f"opc.tcp://127.0.0.1:{free_port()}"
        self.logins = []
        self._server = None
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    def start(self, row, identity=None):
        self._run(self._start(row, identity))

    async def _start(self, row, identity):
        server = self._server = Server(user_manager=self if identity else None)
        await server.init()
        server.set_endpoint(self.url)
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        if identity:
            await server.load_certificate(identity[0])
            await server.load_private_key(identity[1].read_bytes(), format="pem")
            server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
        index = await server.register_namespace("urn:plant")
        for tag, value in zip(self.tags, row.tolist(), strict=True):
            await server.nodes.objects.add_variable(ua.NodeId(f"Line1.{tag}", index), tag, value)
        await server.start()

    def get_user(self, iserver, username=None, password=None, certificate=None):
        self.logins += [password] if password else []
        return (
            User(UserRole.User) if (username, password) in [("ops", "s3cret-right"), (None, None)] else None
        )

    def write(self, tag, value, status=ua.StatusCodes.Good, sampled=None):
        variant = ua.Variant(value if isinstance(value, str) else float(value))
        reading = ua.DataValue(variant, ua.StatusCode(status), SourceTimestamp=sampled)
        self._run(self._server.write_attribute_value(ua.NodeId(f"Line1.{tag}", 2), reading))

    def set(self, node, value, kind):
        """One of the server's own variables."""
        self._run(self._server.write_attribute_value(ua.NodeId(node), ua.DataValue(ua.Variant(value, kind))))

    def on_monitor(self, answer):
        """`answer(call, usual)` stands in for the service that creates monitored items."""
        service = self._server.iserver.subscription_service
        usual = type(service).create_monitored_items
        service.create_monitored_items = lambda call, *more: answer(call, lambda c: usual(service, c, *more))

    def drop_subscriptions(self):
        service = self._server.iserver.subscription_service
        self._run(service.delete_subscriptions(list(service.subscriptions)))

    def write_row(self, row):
        for tag, value in zip(self.tags, row, strict=True):
            self.write(tag, value)

    def stop(self):
        if self._server:
            self._run(self._server.stop())
        self._server = None
