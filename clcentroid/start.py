"""When this process loaded the package. Files that are newer may differ from the running code."""

import time

LOADED_AT = time.time()
