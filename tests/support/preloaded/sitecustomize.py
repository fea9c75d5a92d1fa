"""On the path of the processes that tests start. A model worker hands its work to a fork of `support.preloading`."""

import os
import sys

if sys.orig_argv[3:4] == ["wakeline.providers.worker"]:
    import json
    import socket

    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.connect(os.environ["PRELOADED_AT"])
    socket.send_fds(
        link, [json.dumps([str(os.path.realpath(".")), dict(os.environ)]).encode()], [int(sys.orig_argv[4]), 1]
    )
    link.recv(1)  # Each ends when the other does.
    os._exit(1)
