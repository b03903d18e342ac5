#include "file/calls.hpp"

#include <strings.h>

#include <array>
#include <unordered_map>

#include "comm/channels.hpp"
#include "datatype/large_count.hpp"
#include "diagnostics/say.hpp"
#include "file/sharers.hpp"
#include "mpi/status.hpp"
#include "request/relay.hpp"
#include "wrapped/repair.hpp"

namespace sluice::file {
namespace {

struct ChunksResult {
  Count bytes = 0;
  int error = MPI_SUCCESS;
};

// The real call in the program's own form. It is empty if it follows chunks, whose result it then
// reports as its own.
class FileCall final : public Relay {
 public:
  FileCall(const CallInfo& its_call, std::optional<ChunksResult> chunks)
      : Relay(its_call, nullptr), chunks_(chunks) {
    shadows = gpu::Shadows(gpu::Path::hole);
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

// A status is no sure guide to what a read wrote, so the buffer makes the trip both ways.
void add_shadow(gpu::Shadows& shadows, void*& buffer, const Block& data, Access direction) {
  shadows.add(buffer, data, true, direction == Access::write ? kHuge : 0);
}

// The split collectives that have yet to end.
auto& begun() { return immortal<std::unordered_map<MPI_File, std::shared_ptr<FileCall>>>(); }

template <class Args>
int make_real_call(Call<Args> call, Access direction, std::optional<ChunksResult> chunks = {}) {
  const auto relay = std::make_shared<FileCall>(call, chunks);
  add_shadow(relay->shadows, call.buf, layout_of(call.buf, call.count, call.type), direction);
  // ROMIO's requests advance only when tested, so a Waitall must know them from messages.
  const bool is_tracked = call.form == Form::nonblocking && !kIsOpenMpi;
  if (!chunks && relay->shadows.bytes() == 0 && !is_tracked) return call.forward();
  if (call.form != Form::begin) return relay->run(call);
  relay->shadows.fetch();
  pass_on(call.forward());
  const Lock lock;
  begun()[call.file] = relay;
  return MPI_SUCCESS;
}

// Another rank could come between two chunks, which atomic mode forbids.
bool is_atomic(MPI_File file) {
  int flag = 0;
  pass_on(real::File_get_atomicity(file, &flag));
  return flag != 0;
}

struct FileView {
  Count etype_size;
  Leaves leaves;  // Any other representation than the native one converts each element.

  static FileView of(MPI_File file) {
    MPI_Offset displacement = 0;
    MPI_Datatype etype{};
    MPI_Datatype filetype{};
    std::array<char, MPI_MAX_DATAREP_STRING + 1> representation{};
    pass_on(real::File_get_view(file, &displacement, &etype, &filetype, representation.data()));
    const Count size = size_of(etype);
    free_if_derived(etype);
    free_if_derived(filetype);
    const bool is_native = strcasecmp(representation.data(), "native") == 0;
    return {std::max<Count>(size, 1), is_native ? Leaves::bytes : Leaves::elements};
  }
};

// File positions count etypes, so a chunk holds whole ones: one at least, whatever the limit.
Count end_of_chunk(const Block& data, Count first, Count etype_size, Count chunk) {
  const Count room = std::max(chunk / etype_size, Count{1});
  const Count last = first + room * etype_size;
  if (last >= data.size()) return data.size();
  const Count boundary = boundary_before(data, last);
  return boundary > first && boundary % etype_size == 0 ? boundary : data.size();
}

// As opposed to a wrong argument, which the empty call would report a second time.
bool is_storage_error(int error) {
  int error_class = MPI_SUCCESS;
  real::Error_class(error, &error_class);
  return error_class == MPI_ERR_IO || error_class == MPI_ERR_NO_SPACE ||
         error_class == MPI_ERR_QUOTA || error_class == MPI_ERR_OTHER;
}

// This rank's data in a call.
template <class Args>
class Portion {
 public:
  Portion(Call<Args> call, Access direction) : call_(call), direction_(direction) {
    call_.count = Repair::of(call, call.buf, call.count, call.type, direction);
    bytes_ = layout_of(call_.buf, call_.count, call_.type);
    is_on_device_ = gpu::is_on_device(bytes_);
  }

  [[nodiscard]] Count size() const { return bytes_.size(); }
  [[nodiscard]] bool is_large() const { return size() >= limit(); }

  int forward_whole() {
    OwnedTypes owned;
    if (!std::in_range<int>(call_.count)) {
      call_.type = large_count::contiguous_type(owned, std::exchange(call_.count, 1), call_.type);
      check(real::Type_commit(&call_.type));
    }
    return make_real_call(call_, direction_);
  }

  // Calls access(chunk, etypes before it, status) for each chunk. Even if the disk fills up, it
  // then makes the real call, in which other ranks may be waiting.
  int move_in_chunks(auto access) {
    if (is_large()) log_split(call_.name, size(), limit());
    if (is_staged()) log_staged(call_.name, size());
    const FileView view = FileView::of(call_.file);
    const Block data = layout_of(call_.buf, call_.count, call_.type, view.leaves);
    const Count chunk_size = limits_.chunk(Work::transfer, is_on_device_);
    ChunksResult result;
    // Chunks are still read after a short one, so that the file pointer ends up where the whole
    // call would have left it.
    for (Count first = 0, last = 0; first < size(); first = last) {
      last = end_of_chunk(data, first, view.etype_size, chunk_size);
      View chunk(slice(data, first, last));
      gpu::Shadows shadows(gpu::Path::hole);
      add_shadow(shadows, chunk.buffer, slice(bytes_, first, last), direction_);
      shadows.fetch();
      MPI_Status status = empty_status();
      result.error = access(chunk, first / view.etype_size, &status);
      if (result.error != MPI_SUCCESS) break;
      shadows.start_store();
      shadows.wait();
      result.bytes += bytes_in(status);
      Meter::count(last - first);
    }
    if (!is_storage_error(result.error)) pass_on(result.error);
    call_.count = 0;
    call_.type = MPI_BYTE;
    return make_real_call(call_, direction_, result);
  }

  int move(auto access) {
    return is_large() && !is_atomic(call_.file) ? move_in_chunks(access) : forward_whole();
  }

 private:
  [[nodiscard]] bool is_staged() const { return is_on_device_ && gpu::stages(gpu::Path::hole); }

  [[nodiscard]] Count limit() const {
    return std::min(is_on_device_ ? limits_.limit : limits_.host_limit,
                    is_staged() ? kStagingLimit : kHuge);
  }

  Call<Args> call_;
  Access direction_;
  Limits limits_ = local_limits();
  Block bytes_;
  bool is_on_device_;
};

auto at_pointer(MPI_File file, auto function) {
  return [=](const View& chunk, Count /*etypes*/, MPI_Status* status) {
    return function(file, chunk.buffer, chunk.count, chunk.type, status);
  };
}

auto at_offset(MPI_File file, MPI_Offset offset, auto function) {
  return [=](const View& chunk, Count etypes, MPI_Status* status) {
    return function(file, offset + etypes, chunk.buffer, chunk.count, chunk.type, status);
  };
}

int in_rank_order(const auto& call, Access direction, auto function_at_offset) {
  Portion portion(call, direction);
  const auto sharers = sharers_of(call.file);
  if (!sharers || is_atomic(call.file) ||
      sharers->add_up(call.name, portion.is_large() ? 1 : 0).of_all == 0) {
    return portion.forward_whole();
  }
  // Between the two sums, no rank can move the pointer.
  MPI_Offset start = 0;
  pass_on(real::File_get_position_shared(call.file, &start));
  const Sums etypes =
      sharers->add_up(call.name, portion.size() / FileView::of(call.file).etype_size);
  pass_on(real::File_seek_shared(call.file, start + etypes.of_all, MPI_SEEK_SET));
  return portion.move_in_chunks(
      at_offset(call.file, start + etypes.of_lower_ranks, function_at_offset));
}

}  // namespace

int read(Call<args::Read> call) {
  return Portion(call, Access::write).move(at_pointer(call.file, real::File_read));
}

int write(Call<args::Write> call) {
  return Portion(call, Access::read).move(at_pointer(call.file, real::File_write));
}

int read_at(Call<args::ReadAt> call) {
  return Portion(call, Access::write).move(at_offset(call.file, call.offset, real::File_read_at));
}

int write_at(Call<args::WriteAt> call) {
  return Portion(call, Access::read).move(at_offset(call.file, call.offset, real::File_write_at));
}

int read_ordered(Call<args::Read> call) {
  return in_rank_order(call, Access::write, real::File_read_at);
}

int write_ordered(Call<args::Write> call) {
  return in_rank_order(call, Access::read, real::File_write_at);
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

int access_shared(Call<args::Read> call) { return Portion(call, Access::write).forward_whole(); }
int access_shared(Call<args::Write> call) { return Portion(call, Access::read).forward_whole(); }

}  // namespace sluice::file
