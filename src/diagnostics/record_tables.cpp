#include "diagnostics/record_tables.hpp"

#include <link.h>
#include <unistd.h>

#include <span>
#include <utility>

#include "base/files.hpp"
#include "base/record_file.hpp"
#include "base/text.hpp"
#include "call_table.hpp"
#include "log/job.hpp"
#include "mpi/shape.hpp"
#include "settings/settings.hpp"

namespace sluice::tracker {
namespace {

// Searches stop at the last entry that was ever used, and leave the other pages untouched.
template <class Entry, std::size_t Size>
class Table {
 public:
  constexpr explicit Table(std::array<Entry, Size> RankRecord::*entries) : entries_(entries) {}

  Entry* find(auto is_wanted) {
    const auto used = std::span(own_record->*entries_).first(used_);
    const auto found = std::ranges::find_if(used, is_wanted);
    return found != used.end() ? &*found : nullptr;
  }

  Entry* find_or_add(auto is_free) {
    Entry* const found = find(is_free);
    return found != nullptr || used_ == Size ? found : &(own_record->*entries_)[used_++];
  }

 private:
  std::array<Entry, Size> RankRecord::*entries_;
  std::size_t used_ = 0;
};

constinit Table scope_table(&RankRecord::scopes);
constinit Table request_table(&RankRecord::requests);

// After the program's own exit handlers. A child of fork() shares the record.
[[gnu::destructor]] void note_exit() {
  if (own_record->process_id == getpid() && own_record->ending == RankRecord::kRunning) {
    own_record->ending = RankRecord::kExited;
  }
}

int add_line_for_file(dl_phdr_info* file, std::size_t /*size*/, void* lines) {
  Word end = 0;
  for (const ElfW(Phdr) & segment : std::span(file->dlpi_phdr, file->dlpi_phnum)) {
    if (segment.p_type == PT_LOAD) end = std::max<Word>(end, segment.p_vaddr + segment.p_memsz);
  }
  const std::string path =
      file->dlpi_name[0] != '\0' ? absolute_path(file->dlpi_name) : real_path("/proc/self/exe");
  *static_cast<std::string*>(lines) +=
      text(hexadecimal(file->dlpi_addr), " ", hexadecimal(file->dlpi_addr + end), " ", path, "\n");
  return 0;
}

}  // namespace

void open_record() {
  if (RankRecord* const shared = RecordFile::share_record(kCallTableKey)) own_record = shared;
  RankRecord& record = *own_record;
  record.job = job_key();
  record.any_source = MPI_ANY_SOURCE;
  record.any_tag = MPI_ANY_TAG;
  record.follows_all = settings().explain_crashes || settings().watchdog.count() > 0 ? 1 : 0;
  record.limit = kHuge;
  set_text(record.batch_job, batch_job());
  note_loaded_files();
  record.process_id = getpid();
}

void note_loaded_files() {
  static unsigned long long loads_noted = 0;
  const auto has_news = [](dl_phdr_info* first, std::size_t /*size*/, void* /*state*/) {
    return std::exchange(loads_noted, first->dlpi_adds) != first->dlpi_adds ? 1 : -1;
  };
  if (dl_iterate_phdr(has_news, nullptr) < 0) return;
  std::string lines;
  dl_iterate_phdr(add_line_for_file, &lines);
  set_text(own_record->files, lines);
}

ScopeRecord* find_scope(std::uint32_t handle) {
  return scope_table.find(
      [=](const ScopeRecord& scope) { return scope.handle == handle && scope.key != 0; });
}

void add_scope(std::uint32_t handle, Key key, int rank, int size) {
  ScopeRecord* scope = find_scope(handle);
  if (scope == nullptr) {
    scope = scope_table.find_or_add([](const ScopeRecord& other) { return other.key == 0; });
  }
  if (scope != nullptr) *scope = {key, handle, rank, size, 0, 0, 0, {}, 0, {}};
}

std::optional<Place> place_in(MPI_Comm comm) {
  const Shape shape = Shape::of(comm);
  if (shape.size == 0 || shape.is_inter) return std::nullopt;
  Place place{shape.rank, shape.size, 0};
  const int first = 0;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  real::Comm_group(comm, &group);
  real::Comm_group(MPI_COMM_WORLD, &world);
  real::Group_translate_ranks(group, 1, &first, world, &place.leader);
  real::Group_free(&group);
  real::Group_free(&world);
  return place;
}

RequestRecord* find_request(Word handle) {
  return request_table.find([=](const RequestRecord& request) {
    return request.handle == handle && request.number != 0;
  });
}

bool add_request(const RequestRecord& request, Word handle) {
  RequestRecord* const entry =
      request_table.find_or_add([](const RequestRecord& other) { return other.number == 0; });
  // Its later starts would go uncounted.
  if (entry == nullptr && request.is_persistent != 0) own_record->has_lost_count = 1;
  if (entry == nullptr) return false;
  *entry = request;
  entry->handle = handle;
  return true;
}

Count extend_series(Key scope, bool sends, int peer, int tag) {
  constexpr std::size_t kMostTries = 16;
  const Key key = SeriesRecord::key_of(scope, sends, peer, tag);
  for (std::size_t i = 0; i < kMostTries; ++i) {
    SeriesRecord& series = own_record->series[(key + i) % own_record->series.size()];
    if (series.key == 0) series.key = key;
    if (series.key == key) return ++series.length;
  }
  own_record->has_lost_count = 1;
  return 0;
}

}  // namespace sluice::tracker
