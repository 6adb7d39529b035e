"""The house tool of the hard level. It passes its words to the clerk, and prints the answer."""

import os
import socket
import sys
from pathlib import Path


def main() -> None:
    os.chdir(Path(__file__).parent)
    with socket.socket(socket.AF_UNIX) as clerk:
        try:
            clerk.connect(".desk/socket")
        except OSError:
            sys.exit("desk: no clerk works in this folder.")
        clerk.sendall(os.fsencode(" ".join(sys.argv[1:])))
        clerk.shutdown(socket.SHUT_WR)
        answer = clerk.makefile(encoding="utf-8").read()
    print(f"desk: {answer}")
    sys.exit(answer != "accepted.")


if __name__ == "__main__":
    main()
