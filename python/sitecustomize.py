"""Starts Sluice's hook in Python 3, and runs the sitecustomize that this one hides.

Every Python of a job runs this file, so it must be valid in Python 2 as well.
"""

import os
import sys

_folders = [os.path.realpath(folder) for folder in sys.path]
_from_end = _folders[::-1].index(os.path.realpath(os.path.dirname(__file__)))
_later = sys.path[len(sys.path) - _from_end :]

if sys.hexversion >= 0x03040000:
    __import__("sitecustomize_sluice").start(_later)
else:
    _imp = __import__("imp")
    try:
        _found = _imp.find_module(__name__, _later)
    except ImportError:
        pass
    else:
        _imp.load_module(__name__, *_found)
