"""`steelyard completion`. Scripts are made from the parser, and start no Python while the user types."""

import argparse

from steelyard.cli.verbs import VERBS, build_parser
from steelyard.reports import exit_codes

_START_ZSH_COMPLETION = "(( $+functions[compdef] )) || { autoload -U compinit && compinit; }"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    parser.epilog = 'In bash or zsh: eval "$(steelyard completion bash)". In fish: steelyard completion fish | source'


def main(args: argparse.Namespace) -> int:
    import shtab

    if args.shell == "zsh":
        print(_START_ZSH_COMPLETION)
    print(shtab.complete(build_parser(list(VERBS)), args.shell))
    return exit_codes.OK
