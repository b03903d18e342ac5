// What a rank sees of a file.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "base/lifetime.hpp"
#include "datatype/decode.hpp"

namespace sluice::file {

class FileView : Immovable {
 public:
  explicit FileView(MPI_File file);
  ~FileView();

  [[nodiscard]] bool has_holes() const;

  // If not, the MPI may find offset 0, where a whole call starts, but not the offsets of its
  // chunks.
  [[nodiscard]] bool has_safe_offsets() const;

  MPI_Offset displacement = 0;
  MPI_Datatype filetype = MPI_DATATYPE_NULL;
  Count etype_size = 1;
  Leaves leaves = Leaves::bytes;  // Any other representation than the native converts each element.
};

// Empty if it is gone.
std::filesystem::path working_folder();

// Where the name of a file leads now.
class FileIdentity {
 public:
  FileIdentity(const char* mpi_name, const std::filesystem::path& opened_in);

  // False once the name is gone, or is another file's.
  [[nodiscard]] bool still_holds() const;

  std::filesystem::path path;

 private:
  std::optional<ino_t> inode_;
};

// Offsets count etypes, so an etype can be cut only through a second handle: one with the same
// view, but bytes for etypes.
class ByteHandle : Immovable {
 public:
  ByteHandle(const FileIdentity& identity, const FileView& view, bool writes);
  ~ByteHandle();

  // Null if the file cannot be opened so.
  MPI_File file = MPI_FILE_NULL;
};

}  // namespace sluice::file
