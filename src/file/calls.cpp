#include "file/calls.hpp"

#include <strings.h>

#include <array>

#include <unordered_map>

#include "datatype/large_count.hpp"
#include "diagnostics/say.hpp"
#include "mpi/status.hpp"
#include "request/operation.hpp"
#include "wrapped/repair.hpp"

namespace sluice::file {
namespace {

// The bytes that each open split collective has moved.
auto& begun() { return immortal<std::unordered_map<MPI_File, Count>>(); }

// The empty nonblocking call that follows the chunks, and reports their bytes as its own.
class Epilogue final : public Operation {
 public:
  Epilogue(const CallInfo& its_call, Count bytes) : Operation(its_call, nullptr), bytes_(bytes) {}

 private:
  void begin() override { set_bytes(status_, bytes_); }

  Count bytes_;
};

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
Count end_of_chunk(const Block& data, Count first, Count etype_size) {
  const Count room = std::max(Limits::local().chunk(Work::transfer) / etype_size, Count{1});
  const Count last = first + room * etype_size;
  if (last >= data.size()) return data.size();
  const Count boundary = boundary_before(data, last);
  return boundary > first && boundary % etype_size == 0 ? boundary : data.size();
}

// Calls access(chunk, etypes before it, status) until the data or the file ends. Returns the bytes.
Count access_in_chunks(const auto& call, Access direction, auto access) {
  const Count count = Repair::of(call, call.buf, call.count, call.type, direction);
  const FileView view = FileView::of(call.file);
  const Block data = layout_of(call.buf, count, call.type, view.leaves);
  log_split(call.name, data.size(), Limits::local().limit);
  Count moved = 0;
  for (Count first = 0; first < data.size();) {
    const Count last = end_of_chunk(data, first, view.etype_size);
    MPI_Status status = empty_status();
    pass_on(access(View(slice(data, first, last)), first / view.etype_size, &status));
    // Later chunks are still read after a short one, so that the file pointer ends up where the
    // whole call would have left it.
    moved += bytes_in(status);
    first = last;
  }
  return moved;
}

template <class Args>
int conclude(Call<Args> call, Count bytes) {
  call.count = 0;
  if (call.form == Form::nonblocking) {
    const auto epilogue = std::make_shared<Epilogue>(call, bytes);
    call.request = &epilogue->real_request;
    pass_on(call.forward());
    return launch(epilogue);
  }
  pass_on(call.forward());
  if (call.form == Form::begin) {
    const Lock lock;
    begun()[call.file] = bytes;
  } else if (call.status != MPI_STATUS_IGNORE) {
    set_bytes(*call.status, bytes);
  }
  return MPI_SUCCESS;
}

int at_pointer(const auto& call, Access direction, auto function) {
  return conclude(call,
                  access_in_chunks(call, direction, [&](const View& chunk, Count, auto status) {
                    return function(call.file, chunk.buffer, chunk.count, chunk.type, status);
                  }));
}

int at_offset(const auto& call, Access direction, auto function) {
  const auto access = [&](const View& chunk, Count etypes, MPI_Status* status) {
    return function(call.file, call.offset + etypes, chunk.buffer, chunk.count, chunk.type, status);
  };
  return conclude(call, access_in_chunks(call, direction, access));
}

template <class Args>
int forward_whole(Call<Args> call, Access direction) {
  call.count = Repair::of(call, call.buf, call.count, call.type, direction);
  OwnedTypes owned;
  if (!std::in_range<int>(call.count)) {
    call.type = large_count::contiguous_type(owned, std::exchange(call.count, 1), call.type);
    check(real::Type_commit(&call.type));
  }
  return call.forward();
}

}  // namespace

int read(Call<args::Read> call) { return at_pointer(call, Access::write, real::File_read); }
int write(Call<args::Write> call) { return at_pointer(call, Access::read, real::File_write); }
int read_at(Call<args::ReadAt> call) { return at_offset(call, Access::write, real::File_read_at); }

int write_at(Call<args::WriteAt> call) {
  return at_offset(call, Access::read, real::File_write_at);
}

int end(Call<args::FileEnd> call) {
  const int result = call.forward();
  const Lock lock;
  const auto entry = begun().extract(call.file);
  if (entry && result == MPI_SUCCESS && call.status != MPI_STATUS_IGNORE) {
    set_bytes(*call.status, entry.mapped());
  }
  return result;
}

int access_shared(Call<args::Read> call) { return forward_whole(call, Access::write); }
int access_shared(Call<args::Write> call) { return forward_whole(call, Access::read); }

}  // namespace sluice::file
