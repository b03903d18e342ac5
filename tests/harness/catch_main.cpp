// Catch2's implementation and main(), compiled once.
#define CATCH_CONFIG_MAIN
#define CATCH_CONFIG_NO_POSIX_SIGNALS  // A crash should reach the handler that gives a backtrace.
#include <catch2/catch.hpp>
