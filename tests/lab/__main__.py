"""python -m tests.lab: the lab by hand."""

import argparse
import sys

from tests.lab import demo
from tests.lab.lab import TORONTO, Lab, LabError


def up(_arguments):
    lab = Lab([TORONTO], progress=demo.announce)
    lab.start()
    lab.leave_up()
    print(f"The lab is up. Its inventory is {lab.inventory(TORONTO)}")


def down(_arguments):
    Lab([]).stop()


def run(arguments):
    return Lab.attach().controller(arguments.command, stdout=None, stderr=None).returncode


def on(arguments):
    result = Lab.attach().on(arguments.host, " ".join(arguments.command), check=False, timeout=None)
    sys.stdout.write(result.stdout)
    sys.stderr.write(result.stderr)
    return result.returncode


def run_demo(_arguments):
    demo.run()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description="A simulated edge site. See docs/lab.md.")
    commands = parser.add_subparsers(required=True)

    def command(name, action, summary):
        subparser = commands.add_parser(name, help=summary)
        subparser.set_defaults(action=action)
        return subparser

    command("up", up, "boot the Toronto site and leave it running")
    command("down", down, "remove the lab")
    command("run", run, "run a command on the controller").add_argument("command", nargs="+")
    on_parser = command("on", on, "run a shell command as root in a host")
    on_parser.add_argument("host")
    on_parser.add_argument("command", nargs=argparse.REMAINDER)
    command("demo", run_demo, "boot a site, onboard it, run a GPU pod and clean up")
    arguments = parser.parse_args()
    try:
        return arguments.action(arguments)
    except LabError as error:
        return str(error)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
