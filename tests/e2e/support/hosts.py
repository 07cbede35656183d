"""Runs a command on a made-up machine with a network of its own. Start it with `unshare -Urnm`.

The machine is 198.51.100.1. It can reach public.example (203.0.113.7) and intranet.example (10.0.0.7),
and has a server on port 8080 and a proxy on port 3128. Each answers with its name and the request.
"""

import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def serve(name, address, port):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            login = self.headers.get("Proxy-Authorization", "")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"{name} {self.path} {login}".strip().encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        def server_bind(self):
            self.socket.bind(self.server_address)

    threading.Thread(target=Server((address, port), Handler).serve_forever, daemon=True).start()


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


if sys.argv[1] == "--remote":
    print(flush=True)
    sys.stdin.readline()
    shell("""ip link set far up
        for address in 203.0.113.7 10.0.0.7; do ip address add $address dev far; done
        ip route add default dev far""")
    serve("remote", "0.0.0.0", 80)
    print(flush=True)
    sys.stdin.read()
    sys.exit()

remote = subprocess.Popen(
    ["unshare", "-n", sys.executable, __file__, "--remote"],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    bufsize=0,
)
remote.stdout.readline()
with tempfile.NamedTemporaryFile("w") as hosts:
    hosts.write("127.0.0.1 localhost\n203.0.113.7 public.example\n10.0.0.7 intranet.example\n")
    hosts.flush()
    shell(f"""mount --bind {hosts.name} /etc/hosts
        ip link set lo up
        ip link add near type veth peer name far netns {remote.pid}
        ip link set near up
        ip address add 198.51.100.1 dev near
        ip route add default dev near""")
    remote.stdin.write(b"\n")
    remote.stdout.readline()
    serve("local", "0.0.0.0", 8080)
    serve("proxy", "127.0.0.1", 3128)
    os._exit(subprocess.run(sys.argv[1:], check=False).returncode)
