"""Log lines in the form that K3s writes them."""

import json
import sys
import time


class Fatal(Exception):
    pass


def log(level, message):
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    sys.stderr.write(f'time="{now}" level={level} msg={json.dumps(message)}\n')
    sys.stderr.flush()
