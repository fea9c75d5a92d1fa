"""On the path of the processes that tests start. It hands a process's work to a fork of `support.preloading`.

The process then stands in for the fork: it passes signals on, and ends as the fork does.
"""

import os
import sys


def stand_in(program, arguments, descriptors, tell_id_on=""):
    import json
    import signal
    import socket

    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.connect(f"{os.environ['PRELOADED_AT']}/{program}")
    link.recv(1)
    socket.send_fds(link, [json.dumps([os.path.realpath("."), dict(os.environ), arguments]).encode()], descriptors)
    fork = int(link.recv(20))
    if tell_id_on:
        os.write(int(tell_id_on), b"%d\n" % fork)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: os.kill(fork, number))
    code = int(link.recv(20))
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


match sys.orig_argv[1:]:
    case ["-P", "-m", "wakeline.providers.worker", connection, _]:
        stand_in("wakeline.providers.worker", [], [0, 1, 2, int(connection)])
    case ["-m", "wakeline", *arguments] if "PRELOADED_COMMAND" in os.environ:
        stand_in("wakeline", arguments, [0, 1, 2], tell_id_on=os.environ.pop("PRELOADED_COMMAND"))
