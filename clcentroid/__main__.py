import sys

from clcentroid.cli.main import main

sys.exit(main())
