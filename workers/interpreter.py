"""Background work takes the interpreter one job at a time.

Threads that all compute gain nothing by running together. They pass the interpreter's lock back and
forth at each call into a library, which slows each of them and the thread that takes in turns.
"""

import threading

computing = threading.Lock()
"""Never held while waiting for a service."""
