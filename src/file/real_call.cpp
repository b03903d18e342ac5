#include "file/real_call.hpp"

#include <unordered_map>

#include "file/calls.hpp"

namespace sluice::file {
namespace {

// The split collectives that have yet to end.
auto& begun() { return immortal<std::unordered_map<MPI_File, std::shared_ptr<FileCall>>>(); }

}  // namespace

void keep_until_end(MPI_File file, std::shared_ptr<FileCall> begun_call) {
  const Lock lock;
  begun()[file] = std::move(begun_call);
}

bool is_atomic(MPI_File file) {
  int flag = 0;
  pass_on(real::File_get_atomicity(file, &flag));
  return flag != 0;
}

std::optional<ChunksResult> move_under_lock(const Portion& portion, Place place,
                                            const FileView& view, LockFile& lock_file) {
  const FileLock lock(lock_file,
                      portion.is_large() ? FileLock::Kind::split : FileLock::Kind::whole);
  return lock.is_granted() ? std::optional(portion.move(place, view)) : std::nullopt;
}

int end(Call<args::FileEnd> call) {
  const auto take = [&] {
    const Lock lock;
    return begun().extract(call.file);
  };
  const auto entry = take();
  if (!entry) return call.forward();
  MPI_Status status = empty_status();
  MPI_Status* const result = std::exchange(call.status, &status);
  pass_on(call.forward());
  entry.mapped()->finish_real_call(status);
  deliver(entry.mapped()->status(), result);
  return entry.mapped()->conclude();
}

}  // namespace sluice::file
