"""Runs jobs in transformers.js: under Node.js, or in headless Chromium from a page on localhost.

A job names a `task` of web/answer.js, that task's inputs, and `forms`: the options with which each model is loaded.
"""

import http.server
import json
import os
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

CHROMIUM_FLAGS = [
    "--headless",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SOFTWARE_WEBGPU_FLAGS = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", "--disable-gpu-watchdog"]


def install(folder):
    """Copies the scripts to a new folder, and installs the library there. Its install scripts only fetch CUDA."""
    shutil.copytree(Path(__file__).with_name("web"), folder, dirs_exist_ok=True)
    subprocess.run(
        ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"], cwd=folder, check=True
    )
    return folder


def in_node(web, models, job):
    command = ["node", web / "in_node.js", models]
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
    return json.loads(subprocess.check_output(command, input=json.dumps(job).encode(), env=environment))


def serve(web, models, job, results):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path):
            _, top, *rest = path.split("/")
            self.directory = str(web if top == "web" else models)
            return super().translate_path("/" + "/".join(rest))

        def end_headers(self):
            # WebAssembly has threads only in a page that is isolated.
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
            super().end_headers()

        def do_GET(self):
            if self.path != "/job":
                super().do_GET()
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(job).encode())

        def do_POST(self):
            results.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def in_chromium(web, models, job, device="wasm", seconds=300):
    """`device` is wasm or webgpu. The latter runs on the software renderer that comes with Chromium."""
    results = queue.Queue()
    flags = [*CHROMIUM_FLAGS, *(SOFTWARE_WEBGPU_FLAGS if device == "webgpu" else ["--disable-gpu"])]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    server = serve(web, models, {**job, "device": device}, results)
    with server, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        page = f"http://127.0.0.1:{server.server_port}/web/page.html"
        command = [os.environ.get("CHROMIUM", "chromium"), *flags, f"--user-data-dir={profile}", page]
        browser = subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True)
        try:
            found = results.get(timeout=seconds)
        finally:
            os.killpg(browser.pid, signal.SIGKILL)
            browser.wait()
            server.shutdown()
    if "error" in found:
        raise RuntimeError(found["error"])
    return found
