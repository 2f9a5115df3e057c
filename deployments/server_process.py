"""Prefect's server as a child process, on a socket that its parent opened. It ends when its parent does.

Usage: python -m carwash.deployments.server_process SOCKET_DESCRIPTOR brief|full
"""

import gc
import os
import signal
import socket
import sys
import threading


def main(descriptor: str, mode: str) -> None:
    def end_with_parent() -> None:
        sys.stdin.buffer.read()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=end_with_parent, daemon=True).start()
    gc.disable()  # starting makes a million objects and no garbage

    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=mode == "brief", final=True)
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=3)
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
