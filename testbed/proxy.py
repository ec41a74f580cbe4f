"""A real nginx in front of a daemon, set up as the manual says."""

import getpass
import re
import socket
import subprocess
from contextlib import contextmanager

from testbed.support import ROOT, eventually, free_port, program


@contextmanager
def reverse_proxy(folder, target):
    """Gives the page's address under the manual's path, and at the root."""
    manual = (ROOT / "docs" / "status-page.md").read_text(encoding="utf-8")
    location = re.search(r"```nginx\n(.*?)```", manual, re.S)[1].replace("http://127.0.0.1:9464", target)
    path, port = location.split()[1], free_port()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; user {getpass.getuser()}; pid nginx.pid; events {{}}\n"
        f"http {{ access_log off; {' '.join(f'{kind}_temp_path nginx-temp;' for kind in kinds)}\n"
        f"server {{ listen 127.0.0.1:{port}; {location} }}\n"
        f"server {{ listen 127.0.0.1:{(root_port := free_port())}; {location.replace(path, '/', 1)} }} }}\n"
    )
    process = subprocess.Popen([program("nginx"), "-p", folder, "-e", "nginx.log", "-c", "nginx.conf"])

    def listens():
        assert process.poll() is None, (folder / "nginx.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", root_port)) == 0

    try:
        eventually(listens)
        yield f"http://127.0.0.1:{port}{path}", f"http://127.0.0.1:{root_port}/"
    finally:
        process.terminate()
        process.wait()
