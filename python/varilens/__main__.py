"""``python -m varilens`` is the ``varilens`` command."""

import sys

from varilens.cli import main

if __name__ == "__main__":
    sys.exit(main())
