"""From parsed arguments to where a server of ours listens."""

import os
from argparse import Namespace

from wakeline.core.web_address import Listening


def listening_of(args: Namespace) -> Listening:
    return Listening(
        host=args.host or Listening().host,
        port=args.port,
        tls_cert=os.path.expanduser(args.tls_cert),  # noqa: PTH111
        tls_key=os.path.expanduser(args.tls_key),  # noqa: PTH111
        behind_proxy=args.behind_proxy,
    )
