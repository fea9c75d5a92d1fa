"""wakeline schema"""

from argparse import Namespace

from wakeline.config.schema.json_schema import config_schema_text


def run(args: Namespace) -> int:
    print(config_schema_text(), end="")
    return 0
