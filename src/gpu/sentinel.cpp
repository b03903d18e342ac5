// An empty library, whose place in the loader's list tells when another is loaded: see driver.cpp.
