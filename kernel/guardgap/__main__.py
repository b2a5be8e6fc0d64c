import sys

from guardgap._main import main

if __name__ == "__main__":
    sys.exit(main())
