// What all file calls share: each ends in one real call, whole or empty, in the program's own form.
#pragma once

#include <memory>
#include <optional>

#include "file/late_writes.hpp"
#include "file/portion.hpp"
#include "file/sharers.hpp"
#include "mpi/quirks.hpp"
#include "mpi/status.hpp"
#include "request/relay.hpp"
#include "wrapped/repair.hpp"

namespace sluice::file {

// It is empty if it follows chunks, whose result it then reports as its own.
class FileCall final : public Relay {
 public:
  FileCall(const CallInfo& its_call, std::optional<ChunksResult> chunks)
      : Relay(its_call, nullptr), chunks_(chunks) {
    shadows = gpu::Shadows(gpu::Path::host_only);
  }

  using Relay::finish_real_call;

  [[nodiscard]] bool is_file_access() const override { return true; }

 private:
  void real_call_completed(const MPI_Status& status) override {
    status_ = status;
    if (!chunks_) return;
    set_bytes(status_, chunks_->bytes);
    if (chunks_->error != MPI_SUCCESS) reported_error_ = chunks_->error;
  }

  std::optional<ChunksResult> chunks_;
};

// For a split collective.
void keep_until_end(MPI_File file, std::shared_ptr<FileCall> begun_call);

bool is_atomic(MPI_File file);

// Null if the lock cannot be had.
std::optional<ChunksResult> move_under_lock(const Portion& portion, Place place,
                                            const FileView& view, LockFile& lock_file);

// Mends the count of the call.
Portion portion_of(auto& call, Access direction) {
  call.count = Repair::of(call, call.buf, call.count, call.type, direction);
  return {call.name, call.file, call.buf, call.count, call.type, direction};
}

template <class Args>
int make_real_call(Call<Args> call, const Portion& portion, std::optional<ChunksResult> chunks) {
  const auto relay = std::make_shared<FileCall>(call, chunks);
  if (!chunks) add_shadow(relay->shadows, call.buf, portion.bytes(), portion.direction());
  // A Waitall must be able to tell a file's requests from those of messages.
  const bool is_tracked = call.form == Form::nonblocking && quirk::kFileRequestsNeedTests;
  if (!chunks && relay->shadows.bytes() == 0 && !is_tracked) return call.forward();
  if (call.form != Form::begin) return relay->run(call);
  relay->shadows.fetch();
  pass_on(call.forward());
  keep_until_end(call.file, relay);
  return MPI_SUCCESS;
}

int forward_whole(auto call, const Portion& portion) {
  OwnedTypes owned;
  fit_count(owned, call.count, call.type);
  return make_real_call(call, portion, {});
}

int join_with_nothing(auto call, const Portion& portion, ChunksResult chunks) {
  call.count = 0;
  call.type = MPI_BYTE;
  return make_real_call(call, portion, chunks);
}

int forward_for_lack_of_sharers(const auto& call, const Portion& portion) {
  portion.warn_of_no_split("such calls are split only under a lower SLUICE_LIMIT.");
  return forward_whole(call, portion);
}

// A small call too moves independently: in a collective one it would wait while holding the lock.
int in_one_step(const auto& call, const Portion& portion, Place place) {
  const auto sharers = sharers_of(call.file);
  if (!sharers) return forward_for_lack_of_sharers(call, portion);
  const auto result = portion.bytes().size() > 0
                          ? move_under_lock(portion, place, FileView(call.file), sharers->lock_file)
                          : std::nullopt;
  return result ? join_with_nothing(call, portion, *result) : forward_whole(call, portion);
}

// For a call that other work must follow, whether or not the MPI has reported an error.
int result_of(auto make_call) {
  try {
    return make_call();
  } catch (const Reported& reported) {
    return reported.error;
  }
}

// All ranks must count alike, so a call that the MPI refuses on one is left out.
int as_collective_write(const auto& call, auto write) {
  const int result = result_of(write);
  if (result == MPI_SUCCESS || is_storage_error(result)) count_collective_write(call.file);
  return result;
}

}  // namespace sluice::file
