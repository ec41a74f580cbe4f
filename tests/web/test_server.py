import socket
from contextlib import ExitStack, suppress

import urllib3


def connect(live, stack):
    host, port = live.config["http"]["listen"].split(":")
    return stack.enter_context(socket.create_connection((host, int(port)), timeout=30))


def test_stalled_clients_do_not_keep_a_probe_out(daemon):
    live = daemon().start()
    with ExitStack() as stack:
        clients = [connect(live, stack) for _ in range(700)]
        for client in clients[::2]:
            with suppress(ConnectionError):
                client.sendall(b"GET /metrics HTTP/1.1\r\nHost: loc")
        with urllib3.PoolManager() as fresh:
            # Well short of the idle timeout, which would also make room.
            assert fresh.request("GET", live.url + "/readyz", timeout=15, retries=False).status == 200
        assert clients[1].recv(1) == b""
    assert "Traceback" not in live.log


def test_a_client_cannot_pile_up_replies_that_it_does_not_read(daemon):
    live = daemon().start()
    with ExitStack() as stack:
        client = connect(live, stack)
        client.sendall(b"GET /readyz HTTP/1.1\r\nHost: localhost\r\n\r\n" * 50)
        replies = b"".join(iter(lambda: client.recv(65536), b""))
    assert (replies.count(b"HTTP/1.1 200"), replies.count(b"Connection: close")) == (1, 1)
