import sys

from alsobuy.cli.main import main

sys.exit(main())
