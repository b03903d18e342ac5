#include "settings/settings.hpp"

#include <array>
#include <catch2/catch.hpp>

#include "base/text.hpp"
#include "settings/file.hpp"
#include "settings/limits.hpp"

namespace sluice {
namespace {

using Catch::Contains;

Configuration given(const char* entry) {
  const std::array<const char*, 3> environment{"PATH=/bin", entry, nullptr};
  return read_configuration(environment.data());
}

TEST_CASE("sizes are read as people spell them", "[settings]") {
  const auto [spelling, bytes] = GENERATE(table<const char*, Count>({{"65536", 65536},
                                                                     {"64k", 65536},
                                                                     {"64KiB", 65536},
                                                                     {" 64 kib\r", 65536},
                                                                     {"64kB", 64000},
                                                                     {"1.5 GB", 1500000000},
                                                                     {"1.5G", 3 << 29},
                                                                     {"256B", 256},
                                                                     {"2t", Count{1} << 41}}));
  CHECK(parse_size(spelling) == bytes);
}

TEST_CASE("a bad size names the variable, the value and an example", "[settings]") {
  const std::string value = GENERATE("lots", "64q", "-1", "255", "0", "1,5G", "nan", "64k 2", "k");
  const Configuration read = given(("SLUICE_LIMIT=" + value).c_str());
  CHECK_THAT(read.errors,
             Contains("SLUICE_LIMIT=" + value + " ") && Contains("SLUICE_LIMIT=64MiB"));
  CHECK(read.settings.limit == Count{1} << 30);
}

TEST_CASE("durations are read as people and batch systems spell them", "[settings]") {
  const char* const spelling = GENERATE("5400", "1.5h", "90 min", "1h30m", " 1H 30M\r", "1h29m60s",
                                        "01:30:00", "1:30:0", "90:00", "5400000ms");
  CHECK(parse_duration(spelling) == std::chrono::minutes(90));
}

TEST_CASE("a duration that could be misread is refused", "[settings]") {
  const char* const spelling = GENERATE("", "h", "1h30", "1h-5m", "1:60", "1:", ":30", "1::0",
                                        "1:00:00:00", "1-00:00:00", "1:30m", "99999999999:00");
  CHECK_FALSE(parse_duration(spelling));
}

TEST_CASE("the other types of setting", "[settings]") {
  CHECK(given("SLUICE_START_TIMEOUT=1.5m").settings.start_timeout == std::chrono::seconds(90));
  CHECK(given("SLUICE_START_TIMEOUT=2").settings.start_timeout == std::chrono::seconds(2));
  CHECK(given("SLUICE_LOG=YES").settings.log);
  CHECK_FALSE(given("SLUICE_PROGRESS_THREAD=0").settings.progress_thread);
  CHECK(given("SLUICE_UNWRAP=All").settings.unwrap == Settings::Unwrap::all);
  CHECK_THAT(given("SLUICE_UNWRAP=some").errors, Contains("none|displacements|all"));
  CHECK(given("SLUICE_LIMIT=").errors.empty());
}

TEST_CASE("what is unset by default can be turned off", "[settings]") {
  const Configuration read = given(GENERATE("SLUICE_WATCHDOG=off", "SLUICE_WATCHDOG=0",
                                            "SLUICE_WATCHDOG=0s", "SLUICE_REPORT=Off"));
  CHECK(read.errors.empty());
  CHECK(read.settings.watchdog.count() == 0);
  CHECK(read.settings.report.empty());
  CHECK_FALSE(given("SLUICE_START_TIMEOUT=0").errors.empty());
}

TEST_CASE("the report is spelt as freely as other settings", "[settings]") {
  CHECK(given("SLUICE_REPORT=Summary\r").settings.report == "summary");
  CHECK(given("SLUICE_REPORT=My Run.JSON\r").settings.report == "My Run.JSON");
}

std::string assignments_in(std::string_view content) {
  std::string all;
  for (const SettingsLine& line : parse_settings_file(content)) {
    for (const auto& [name, value] : line.assignments) all += text(name, "=", value, ";");
    if (!line.complaint.empty()) all += text(line.number, ": ", line.complaint);
  }
  return all;
}

TEST_CASE("a settings file is read as people type and save it", "[settings]") {
  const char* const content =
      GENERATE("SLUICE_LIMIT=64 MiB\nSLUICE_LOG=on\n", "SLUICE_LIMIT=64 MiB\rSLUICE_LOG=on",
               "\xEF\xBB\xBFSLUICE_LIMIT=64 MiB\r\n\r\nSLUICE_LOG=on\r\n",
               "# SLUICE_GPU=off\n \t\n  sluice_limit \t= 64 MiB  # why\nSluice_Log=on\t#\n",
               "export SLUICE_LIMIT=\"64 MiB\" # it's $5\nEXPORT\tSLUICE_LOG='on'\n",
               "export SLUICE_LIMIT=64 MiB SLUICE_LOG=on\n");
  CHECK(assignments_in(content) == "SLUICE_LIMIT=64 MiB;SLUICE_LOG=on;");
}

TEST_CASE("a bad line of a settings file has a number and a reason", "[settings]") {
  const auto [line, reason] =
      GENERATE(table<const char*, const char*>({{"SLUICE_LIMIT 1k", "expected NAME=value"},
                                                {"[sluice]", "expected NAME=value"},
                                                {"SLUICE_LOG='on' off", "expected NAME=value"},
                                                {"SLUICE_LIMIT=\"1k", "a quote is not closed"},
                                                {"SLUICE_LOG_FILE=$HOME/log", "no shell reads"},
                                                {"SLUICE_LOG_FILE=~/log", "no shell reads"}}));
  CHECK_THAT(assignments_in(text("# first\r\n\r\n", line)), Catch::StartsWith(text("3: ", reason)));
  CHECK(assignments_in("SLUICE_LOG_FILE='$a #1'") == "SLUICE_LOG_FILE=$a #1;");
  CHECK_THAT(assignments_in({"\xFF\xFES\0L\0", 6}), Contains("UTF-16"));
}

TEST_CASE("saving a setting keeps the rest of the file", "[settings]") {
  CHECK(with_assignments("# mine\nexport sluice_limit=1k\nSLUICE_LOG=on",
                         {{"SLUICE_LIMIT", "2k"}}) == "# mine\nSLUICE_LOG=on\nSLUICE_LIMIT=2k\n");
}

TEST_CASE("a misspelt name draws the nearest real one", "[settings]") {
  const char* const entry = GENERATE("SLUICE_LIMT=1k", "SLUICE_limit=1k", "SLUICE_LIMITS=1k");
  const Configuration read = given(entry);
  CHECK_THAT(read.warnings, Contains("Did you mean SLUICE_LIMIT?"));
  CHECK(read.errors.empty());
  CHECK(read.settings.limit == Count{1} << 30);
}

TEST_CASE("a chunk respects the limit of its memory, whatever is asked for", "[settings]") {
  const Limits limits{
      .host_limit = kMiB, .gpu_limit = kKiB, .least_limit = kKiB, .chunk_setting = 4 * kMiB};
  CHECK(limits.chunk(Work::transfer) == kMiB);
  CHECK(limits.chunk(Work::reduction, true) == kKiB);
}

TEST_CASE("heads have a few odd lengths under the limit, and leave it and one less whole",
          "[settings]") {
  const Count limit = GENERATE(Count{256}, 3001, 32 * kKiB, INT_MAX);
  const Limits limits{.least_limit = limit};
  Count heads = 0;
  for (Count bytes = limit - 256; bytes <= limit + 2; ++bytes)
    heads += limits.is_head(bytes) ? 1 : 0;
  CHECK(heads == limits.head_lengths());
  CHECK(heads >= 16);
  CHECK(limits.longest_head() < limit - 1);
}

}  // namespace
}  // namespace sluice
