"""The flags that say where a server of ours listens."""

import os
from argparse import Namespace
from typing import TYPE_CHECKING

from wakeline.cli.arguments import Parser

if TYPE_CHECKING:
    from wakeline.core.answers import Listening


def add_listening(parser: Parser, usual_port: str) -> None:
    parser.add_argument(
        "--host", metavar="ADDRESS", help="default: 127.0.0.1, this machine only; any other is served over HTTPS"
    )
    parser.add_argument("--port", metavar="N", type=int, help=f"default: {usual_port}; 0 picks a free one")
    parser.add_argument("--tls-cert", metavar="PATH", default="", help="a certificate in PEM, in place of our own")
    parser.add_argument("--tls-key", metavar="PATH", default="", help="its key")
    parser.add_argument("--behind-proxy", action="store_true", help="serve plain HTTP, as a proxy or tunnel encrypts")


def listening_of(args: Namespace) -> "Listening":
    from wakeline.core.answers import Listening  # It brings every event with it, which --help does not need.

    return Listening(
        host=args.host or Listening().host,
        port=args.port,
        tls_cert=os.path.expanduser(args.tls_cert),  # noqa: PTH111
        tls_key=os.path.expanduser(args.tls_key),  # noqa: PTH111
        behind_proxy=args.behind_proxy,
    )
