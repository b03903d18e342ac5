#include "file/portion.hpp"

#include "comm/channels.hpp"
#include "datatype/large_types.hpp"
#include "file/position.hpp"
#include "file/sharers.hpp"
#include "log/say.hpp"
#include "mpi/quirks.hpp"
#include "mpi/status.hpp"
#include "triage/decision.hpp"

namespace sluice::file {
namespace {

// File positions count etypes, so a chunk holds whole ones: one at least, whatever the limit.
Count end_of_chunk(const Block& data, Count first, Count etype_size, Count chunk) {
  const Count room = std::max(chunk / etype_size, Count{1});
  const Count last = first + room * etype_size;
  if (last >= data.size()) return data.size();
  const Count boundary = boundary_before(data, last);
  return boundary > first && boundary % etype_size == 0 ? boundary : data.size();
}

}  // namespace

bool is_storage_error(int error) {
  const int error_class = class_of(error);
  return error_class == MPI_ERR_IO || error_class == MPI_ERR_NO_SPACE ||
         error_class == MPI_ERR_QUOTA || error_class == MPI_ERR_OTHER;
}

void add_shadow(gpu::Shadows& shadows, void*& buffer, const Block& data, Access direction) {
  shadows.add(buffer, data, true, direction == Access::write ? kHuge : 0);
}

void fit_count(OwnedTypes& owned, Count& count, MPI_Datatype& type) {
  if (std::in_range<int>(count)) return;
  type = contiguous_type(owned, std::exchange(count, 1), type);
  check(real::Type_commit(&type));
}

Portion::Portion(const char* call_name, MPI_File file, void* buffer, Count count, MPI_Datatype type,
                 Access direction)
    : call_name_(call_name),
      file_(file),
      buffer_(buffer),
      count_(count),
      type_(type),
      direction_(direction),
      limits_(local_limits()),
      bytes_(layout_of(buffer, count, type)),
      is_on_device_(gpu::is_on_device(bytes_)) {}

bool Portion::is_staged() const { return is_on_device_ && gpu::stages(gpu::Path::host_only); }

Count Portion::limit() const {
  return std::min(limits_.host_limit, is_on_device_ ? limits_.gpu_limit : kHuge);
}

Count Portion::least_large_size() const { return file_limit(limits_, is_on_device_); }

void Portion::warn_of_no_split(std::string_view cause_and_cure) const {
  if (bytes_.size() <= limit()) return;
  warn_once("whole file call",
            text(call_name_, " of ", bytes_.size(), " bytes exceeds the limit: ", cause_and_cure));
}

ChunksResult Portion::move(Place place, const FileView& view) const {
  if (is_large()) log_split(call_name_, bytes_.size(), least_large_size());
  if (is_staged()) log_staged(call_name_, bytes_.size());
  std::optional<ChunksResult> result;
  if (view.etype_size > limit() && bytes_.size() > 0) {
    result = move_within_etypes(place, view);
    if (!result) warn_of_no_split("its etype cannot be cut. Use a smaller etype in the view.");
  }
  if (!result && view.etype_size > INT_MAX) result = move_whole(place);
  if (!result && place.kind == Place::Kind::shared_pointer && !view.has_safe_offsets()) {
    warn_of_no_split("its filetype is too large for this MPI. Use one below 2 GiB in the view.");
    result = move_whole(place);
  }
  if (!result) result = move_chunks(file_, place, view);
  // The empty call would report a wrong argument a second time.
  if (!is_storage_error(result->error)) pass_on(result->error);
  return *result;
}

std::optional<ChunksResult> Portion::move_within_etypes(Place place, const FileView& view) const {
  const auto sharers = sharers_of(file_);
  const bool writes = direction_ == Access::read;
  if (!sharers || !sharers->has_offsets() || place.kind == Place::Kind::shared_pointer) return {};
  // Wrong arguments are for the program's own handle to report.
  if (!sharers->allows(writes) || place.offset < 0 || bytes_.size() % view.etype_size != 0)
    return {};
  const ByteHandle handle(sharers->identity, view, writes);
  if (handle.file == MPI_FILE_NULL) return {};

  if (place.kind == Place::Kind::own_pointer) {
    pass_on(real::File_get_position(file_, &place.offset));
    pass_on(real::File_seek(file_, place.offset + bytes_.size() / view.etype_size, MPI_SEEK_SET));
  }
  ChunksResult result = move_chunks(
      handle.file, {Place::Kind::offset, place.offset * view.etype_size}, FileView(handle.file));
  // ROMIO syncs only a handle that has written, which the program's has not.
  if (writes && result.error == MPI_SUCCESS) result.error = real::File_sync(handle.file);
  if (result.error != MPI_SUCCESS) real::File_call_errhandler(file_, result.error);
  return result;
}

// Chunks are still read after a short one, so that a file pointer ends up where the whole call
// would have left it.
ChunksResult Portion::move_chunks(MPI_File file, Place place, const FileView& view) const {
  std::optional<BorrowedPointer> pointer;
  if (place.kind == Place::Kind::offset && !view.has_safe_offsets()) {
    pointer.emplace(file, place.offset);
    place = {Place::Kind::own_pointer};
  }
  const Block data = layout_of(buffer_, count_, type_, view.leaves);
  const bool needs_lock = direction_ == Access::read && quirk::kSkipsFileLock && view.has_holes();
  const Count chunk_size = is_large() ? limits_.chunk(Work::transfer, is_on_device_) : data.size();
  ChunksResult result;
  for (Count first = 0, last = 0; first < data.size(); first = last) {
    last = end_of_chunk(data, first, view.etype_size, chunk_size);
    const Block part = slice(data, first, last);
    View chunk(part);
    if (needs_lock && part.is_dense()) chunk.pose_as_strided();
    const ChunksResult moved =
        move_one(file, {place.kind, place.offset + first / view.etype_size},
                 {chunk.buffer, chunk.count, chunk.type}, slice(bytes_, first, last));
    result = {result.bytes + moved.bytes, moved.error};
    if (result.error != MPI_SUCCESS) break;
  }
  return result;
}

// With the program's own arguments, as no slice can describe so much in ints.
ChunksResult Portion::move_whole(Place place) const {
  OwnedTypes owned;
  Count count = count_;
  MPI_Datatype type = type_;
  fit_count(owned, count, type);
  return move_one(file_, place, {buffer_, narrow(count), type}, bytes_);
}

ChunksResult Portion::move_one(MPI_File file, Place place, Chunk chunk, const Block& bytes) const {
  gpu::Shadows shadows(gpu::Path::host_only);
  add_shadow(shadows, chunk.buffer, bytes, direction_);
  shadows.fetch();
  MPI_Status status = empty_status();
  if (const int error = access(file, place, chunk, &status); error != MPI_SUCCESS)
    return {0, error};
  shadows.store();
  Meter::count(bytes.size());
  return {bytes_in(status)};
}

int Portion::access(MPI_File file, Place place, const Chunk& chunk, MPI_Status* status) const {
  const auto call = [&](auto read, auto write, auto... offset) {
    return direction_ == Access::write
               ? read(file, offset..., chunk.buffer, chunk.count, chunk.type, status)
               : write(file, offset..., chunk.buffer, chunk.count, chunk.type, status);
  };
  if (place.kind == Place::Kind::offset) {
    return call(real::File_read_at, real::File_write_at, place.offset);
  }
  return place.kind == Place::Kind::own_pointer
             ? call(real::File_read, real::File_write)
             : call(real::File_read_shared, real::File_write_shared);
}

}  // namespace sluice::file
