"""Real nats-server processes on loopback, and a client that tests drive step by step."""

import asyncio
import json
import signal
import subprocess
import uuid

import nats
import nats.errors

from monitor.cluster.subjects import ALARM_STREAM, SAMPLES, subject
from testbed.support import eventually, free_port, program

_AT_ONCE = 200


class Servers:
    """One server or a cluster. `settings` goes in each config file, and `jetstream` in that block."""

    def __init__(self, folder, count=1, settings="", jetstream=""):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        ports = set()
        while len(ports) < 2 * count:
            ports.add(free_port())
        ports = list(ports)
        self.urls = [f"nats://127.0.0.1:{port}" for port in ports[:count]]
        self.url = ",".join(self.urls)
        self.processes = {}
        routes = json.dumps([f"nats://127.0.0.1:{port}" for port in ports[count:]])
        for number in range(count):
            cluster = f"cluster {{name: plant, listen: 127.0.0.1:{ports[count + number]}, routes: {routes}}}"
            (folder / f"{number}.conf").write_text(
                f'server_name: "{number}"\nlisten: 127.0.0.1:{ports[number]}\n'
                f"jetstream {{store_dir: {json.dumps(str(folder / str(number)))}\n{jetstream}}}\n"
                f"{cluster if count > 1 else ''}\n{settings}\n"
            )
            self.start(number)

    def start(self, number=0):
        log = self.folder / f"{number}.log"
        with log.open("wb") as file:
            command = [program("nats-server"), "-c", self.folder / f"{number}.conf"]
            process = self.processes[number] = subprocess.Popen(command, stderr=file)
        eventually(lambda: process.poll() is not None or "Server is ready" in log.read_text())
        assert process.poll() is None, log.read_text()

    def kill(self, number=0, how=signal.SIGKILL):
        process = self.processes.pop(number)
        process.send_signal(how)
        process.wait()

    def close(self):
        for number in list(self.processes):
            self.kill(number)


class Client:
    """It tries each request until it works, as a publisher that must lose nothing does."""

    def __init__(self, urls, **options):
        async def ignore(_):
            pass

        self._runner = asyncio.Runner()
        self.connection = self._runner.run(
            nats.connect(urls, error_cb=ignore, reconnect_time_wait=0.1, max_reconnect_attempts=-1, **options)
        )
        self.js = self.connection.jetstream(timeout=2)

    def ask(self, request):
        return self._runner.run(self._persist(request))

    def publish(self, messages):
        """Pairs of a unit and its message. Each unit's are stored in order."""
        by_unit = {}
        for unit, message in messages:
            by_unit.setdefault(unit, []).append(
                message if isinstance(message, bytes) else json.dumps(message).encode()
            )

        async def publish(unit):
            for payload in by_unit[unit]:
                headers = {"Nats-Msg-Id": uuid.uuid4().hex}
                await self._persist(
                    lambda p=payload, h=headers: self.js.publish(subject(SAMPLES, unit), p, headers=h)
                )

        self._each(publish, list(by_unit))

    def info(self, stream):
        return self.ask(lambda: self.js.stream_info(stream))

    def count(self, stream=ALARM_STREAM):
        return self.info(stream).state.messages

    def events(self):
        """All that are in the stream of alarms."""
        state = self.info(ALARM_STREAM).state
        seqs = range(state.first_seq, state.last_seq + 1) if state.messages else []
        found = self._each(lambda seq: self._persist(lambda: self.js.get_msg(ALARM_STREAM, seq)), seqs)
        return [json.loads(message.data) for message in found]

    def close(self):
        self._runner.run(self.connection.close())
        self._runner.close()

    def _each(self, work, items):
        async def all_of_them():
            turns = asyncio.Semaphore(_AT_ONCE)

            async def one(item):
                async with turns:
                    return await work(item)

            return await asyncio.gather(*map(one, items))

        return self._runner.run(all_of_them())

    async def _persist(self, request):
        async with asyncio.timeout(90):
            while True:
                try:
                    return await request()
                except nats.errors.Error:
                    await asyncio.sleep(0.1)
