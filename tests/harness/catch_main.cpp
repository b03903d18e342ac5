// Catch2's implementation, compiled once. Each test program brings its own main().
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
