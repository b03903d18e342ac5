// One rank's data in a file call, and how it moves in independent chunks.
#pragma once

#include <string_view>

#include "datatype/view.hpp"
#include "file/view.hpp"
#include "gpu/stage.hpp"
#include "settings/limits.hpp"

namespace sluice::file {

struct Place {
  enum class Kind { offset, own_pointer, shared_pointer };

  Kind kind;
  MPI_Offset offset = 0;
};

struct ChunksResult {
  Count bytes = 0;
  int error = MPI_SUCCESS;
};

// As opposed to a wrong argument, for which the MPI refuses a call before any rank sees it.
bool is_storage_error(int error);

// A status is no sure guide to what a read wrote, so the buffer makes the trip both ways.
void add_shadow(gpu::Shadows& shadows, void*& buffer, const Block& data, Access direction);

// LockFile a count that does not fit an int into one item of a type.
void fit_count(OwnedTypes& owned, Count& count, MPI_Datatype& type);

class Portion {
 public:
  // `direction` is that of the access to memory: reading a file writes the buffer.
  Portion(const char* call_name, MPI_File file, void* buffer, Count count, MPI_Datatype type,
          Access direction);

  [[nodiscard]] const Block& bytes() const { return bytes_; }
  [[nodiscard]] Access direction() const { return direction_; }

  // Above the limit, or too much to stage at once.
  [[nodiscard]] bool is_large() const { return bytes_.size() >= least_large_size(); }

  // In one piece unless it is large. Throws on a wrong argument. An error of the storage is in the
  // result, because other ranks may be waiting in the real call.
  [[nodiscard]] ChunksResult move(Place place, const FileView& view) const;

  // Says once that this goes to the MPI uncut, if it is above the limit.
  void warn_of_no_split(std::string_view cause_and_cure) const;

 private:
  struct Chunk {
    void* buffer;
    int count;
    MPI_Datatype type;
  };

  [[nodiscard]] bool is_staged() const;
  [[nodiscard]] Count limit() const;
  [[nodiscard]] Count least_large_size() const;
  [[nodiscard]] std::optional<ChunksResult> move_within_etypes(Place place,
                                                               const FileView& view) const;
  [[nodiscard]] ChunksResult move_chunks(MPI_File file, Place place, const FileView& view) const;
  [[nodiscard]] ChunksResult move_whole(Place place) const;
  [[nodiscard]] ChunksResult move_one(MPI_File file, Place place, Chunk chunk,
                                      const Block& bytes) const;
  int access(MPI_File file, Place place, const Chunk& chunk, MPI_Status* status) const;

  const char* call_name_;
  MPI_File file_;
  void* buffer_;
  Count count_;
  MPI_Datatype type_;
  Access direction_;
  Limits limits_;
  Block bytes_;
  bool is_on_device_;
};

}  // namespace sluice::file
