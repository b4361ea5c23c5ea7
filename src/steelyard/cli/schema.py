"""`steelyard schema`."""

import argparse
import json

from steelyard.reports import exit_codes
from steelyard.suites.schema import suite_schema


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Save it beside a suite, and start the suite with the line: #:schema ./suite.schema.json"


def main(args: argparse.Namespace) -> int:
    print(json.dumps(suite_schema(), indent=2))
    return exit_codes.OK
