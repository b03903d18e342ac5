#include "file/calls.hpp"

#include <strings.h>

#include <array>

#include <unordered_map>

#include "comm/channels.hpp"
#include "datatype/large_count.hpp"
#include "diagnostics/say.hpp"
#include "mpi/status.hpp"
#include "request/relay.hpp"
#include "wrapped/repair.hpp"

namespace sluice::file {
namespace {

// The real call in the program's own form. It is empty if it follows chunks, whose bytes it then
// reports as its own.
class FileCall final : public Relay {
 public:
  FileCall(const CallInfo& its_call, Count bytes_in_chunks)
      : Relay(its_call, nullptr), bytes_in_chunks_(bytes_in_chunks) {
    shadows = gpu::Shadows(gpu::Path::hole);
  }

  using Relay::finish_real_call;

  [[nodiscard]] bool is_file_access() const override { return true; }

 private:
  void real_call_completed(const MPI_Status& status) override {
    status_ = status;
    if (bytes_in_chunks_ > 0) set_bytes(status_, bytes_in_chunks_);
  }

  Count bytes_in_chunks_;
};

// A status is no sure guide to what a read wrote, so the buffer makes the trip both ways.
void add_shadow(gpu::Shadows& shadows, void*& buffer, const Block& data, Access direction) {
  shadows.add(buffer, data, true, direction == Access::write ? kHuge : 0);
}

// The split collectives that have yet to end.
auto& begun() { return immortal<std::unordered_map<MPI_File, std::shared_ptr<FileCall>>>(); }

template <class Args>
int make_real_call(Call<Args> call, Access direction, Count bytes_in_chunks = 0) {
  const auto relay = std::make_shared<FileCall>(call, bytes_in_chunks);
  add_shadow(relay->shadows, call.buf, layout_of(call.buf, call.count, call.type), direction);
  // ROMIO's requests advance only when tested, so a Waitall must know them from messages.
  const bool is_tracked = call.form == Form::nonblocking && !kIsOpenMpi;
  if (bytes_in_chunks == 0 && relay->shadows.bytes() == 0 && !is_tracked) return call.forward();
  if (call.form != Form::begin) return relay->run(call);
  relay->shadows.fetch();
  pass_on(call.forward());
  const Lock lock;
  begun()[call.file] = relay;
  return MPI_SUCCESS;
}

template <class Args>
int forward_whole(Call<Args> call, Access direction) {
  call.count = Repair::of(call, call.buf, call.count, call.type, direction);
  OwnedTypes owned;
  if (!std::in_range<int>(call.count)) {
    call.type = large_count::contiguous_type(owned, std::exchange(call.count, 1), call.type);
    check(real::Type_commit(&call.type));
  }
  return make_real_call(call, direction);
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

// Calls access(chunk, etypes before it, status) for each chunk, unless the call can go whole.
template <class Args>
int access_in_chunks(Call<Args> call, Access direction, auto access) {
  call.count = Repair::of(call, call.buf, call.count, call.type, direction);
  const Limits limits = local_limits();
  const Block bytes = layout_of(call.buf, call.count, call.type);
  const bool is_on_device = gpu::is_on_device(bytes);
  const bool is_staged = is_on_device && gpu::stages(gpu::Path::hole);
  const Count limit =
      std::min(is_on_device ? limits.limit : limits.host_limit, is_staged ? kStagingLimit : kHuge);
  if (bytes.size() < limit) return make_real_call(call, direction);
  if (is_atomic(call.file)) return forward_whole(call, direction);

  log_split(call.name, bytes.size(), limit);
  if (is_staged) log_staged(call.name, bytes.size());
  const FileView view = FileView::of(call.file);
  const Block data = layout_of(call.buf, call.count, call.type, view.leaves);
  const Count chunk_size = limits.chunk(Work::transfer, is_on_device);
  Count moved = 0;
  // Chunks are still read after a short one, so that the file pointer ends up where the whole call
  // would have left it.
  for (Count first = 0, last = 0; first < data.size(); first = last) {
    last = end_of_chunk(data, first, view.etype_size, chunk_size);
    View chunk(slice(data, first, last));
    gpu::Shadows shadows(gpu::Path::hole);
    add_shadow(shadows, chunk.buffer, slice(bytes, first, last), direction);
    shadows.fetch();
    MPI_Status status = empty_status();
    pass_on(access(chunk, first / view.etype_size, &status));
    shadows.start_store();
    shadows.wait();
    moved += bytes_in(status);
    Meter::count(last - first);
  }
  call.count = 0;
  call.type = MPI_BYTE;
  return make_real_call(call, direction, moved);
}

int at_pointer(const auto& call, Access direction, auto function) {
  return access_in_chunks(call, direction, [&](const View& chunk, Count, MPI_Status* status) {
    return function(call.file, chunk.buffer, chunk.count, chunk.type, status);
  });
}

int at_offset(const auto& call, Access direction, auto function) {
  return access_in_chunks(call, direction,
                          [&](const View& chunk, Count etypes, MPI_Status* status) {
                            return function(call.file, call.offset + etypes, chunk.buffer,
                                            chunk.count, chunk.type, status);
                          });
}

}  // namespace

int read(Call<args::Read> call) { return at_pointer(call, Access::write, real::File_read); }
int write(Call<args::Write> call) { return at_pointer(call, Access::read, real::File_write); }
int read_at(Call<args::ReadAt> call) { return at_offset(call, Access::write, real::File_read_at); }

int write_at(Call<args::WriteAt> call) {
  return at_offset(call, Access::read, real::File_write_at);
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

int access_shared(Call<args::Read> call) { return forward_whole(call, Access::write); }
int access_shared(Call<args::Write> call) { return forward_whole(call, Access::read); }

}  // namespace sluice::file
