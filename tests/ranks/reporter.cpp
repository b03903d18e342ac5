// The Catch2 reporter that starts and ends MPI. The first failure ends the job, because the other
// ranks would wait for ever. Tests tagged [.alone] start and end MPI themselves, and [threads] gets
// MPI_THREAD_MULTIPLE.
#define CATCH_CONFIG_EXTERNAL_INTERFACES
#include <algorithm>
#include <catch2/catch.hpp>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "world.h"

namespace {

int world_rank = 0;
bool started = false;
thread_local std::string current_step;

bool tagged(const Catch::TestCaseInfo& test, const char* tag) {
  return std::find(test.tags.begin(), test.tags.end(), tag) != test.tags.end();
}

void start_mpi(bool threads) {
  int provided = 0;
  if (threads) {
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  } else {
    MPI_Init(nullptr, nullptr);
  }
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  started = true;
}

struct RankReporter : Catch::StreamingReporterBase<RankReporter> {
  using StreamingReporterBase::StreamingReporterBase;

  static std::string getDescription() { return "Reports the first failure and ends the job"; }

  void testCaseStarting(const Catch::TestCaseInfo& test) override {
    StreamingReporterBase::testCaseStarting(test);
    if (started) {
      MPI_Barrier(MPI_COMM_WORLD);  // Keeps each test's wildcards from the next one's messages.
    } else if (!tagged(test, "alone")) {
      start_mpi(tagged(test, "threads") || tagged(test, "threads-flood"));
    }
    current_case = test.name;
    step("==", test.name);
  }

  void assertionStarting(const Catch::AssertionInfo& /*info*/) override {}

  bool assertionEnded(const Catch::AssertionStats& stats) override {
    const Catch::AssertionResult& result = stats.assertionResult;
    if (result.isOk()) {
      return true;
    }
    std::ostringstream text;
    text << "FAILED on rank " << world_rank << " in \"" << currentTestCaseInfo->name << "\" at "
         << current_step << "\n  " << result.getSourceInfo() << ": "
         << result.getExpandedExpression();
    for (const Catch::MessageInfo& info : stats.infoMessages) {
      text << ", " << info.message;
    }
    std::fprintf(stderr, "%s\n", text.str().c_str());
    std::_Exit(EXIT_FAILURE);
  }

  void testRunEnded(const Catch::TestRunStats& stats) override {
    std::printf("passed %zu assertions\n", stats.totals.assertions.passed);
    if (started) {
      MPI_Barrier(MPI_COMM_WORLD);  // In Finalize, bare MPICH 5 leaves its peers' sends unanswered.
      MPI_Finalize();
    }
  }
};

}  // namespace

CATCH_REGISTER_REPORTER("ranks", RankReporter)

void announce(const std::string& text) {
  current_step = text;
  if (world_rank == 0) {
    std::printf("%s\n", text.c_str());
    std::fflush(stdout);
  }
}

void expect_equal(const char* what, Count actual, Count expected) {
  static std::mutex catch_is_not_thread_safe;
  const std::scoped_lock lock(catch_is_not_thread_safe);
  INFO(what);
  REQUIRE(actual == expected);
}
