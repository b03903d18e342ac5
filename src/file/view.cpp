#include "file/view.hpp"

#include <strings.h>
#include <sys/stat.h>

#include <array>
#include <cstring>

#include "datatype/size.hpp"
#include "mpi/failure.hpp"
#include "mpi/quirks.hpp"

namespace sluice::file {
namespace {

std::optional<ino_t> inode_at(const char* path) {
  struct stat status {};
  return stat(path, &status) == 0 ? std::optional(status.st_ino) : std::nullopt;
}

}  // namespace

FileView::FileView(MPI_File file) {
  MPI_Datatype etype{};
  std::array<char, MPI_MAX_DATAREP_STRING + 1> representation{};
  pass_on(real::File_get_view(file, &displacement, &etype, &filetype, representation.data()));
  etype_size = std::max<Count>(size_of(etype), 1);
  free_if_derived(etype);
  if (strcasecmp(representation.data(), "native") != 0) leaves = Leaves::elements;
}

FileView::~FileView() { free_if_derived(filetype); }

bool FileView::has_holes() const { return size_of(filetype) != extent_of(filetype); }

bool FileView::has_safe_offsets() const {
  const Count bytes = size_of(filetype);
  if (quirk::kCountsFiletypeBytesInInt) return bytes <= INT_MAX;
  return bytes / etype_size <= INT_MAX || !quirk::kCountsEtypesInInt;
}

std::filesystem::path working_folder() {
  std::error_code ignored;
  return std::filesystem::current_path(ignored);
}

FileIdentity::FileIdentity(const char* mpi_name, const std::filesystem::path& opened_in)
    : path(opened_in / mpi_name), inode_(inode_at(path.c_str())) {
  // ROMIO takes the kind of file system before a colon.
  if (const char* colon = std::strchr(mpi_name, ':'); !inode_ && colon != nullptr) {
    path = opened_in / (colon + 1);
    inode_ = inode_at(path.c_str());
  }
  std::error_code ignored;
  path = std::filesystem::weakly_canonical(path, ignored);
}

bool FileIdentity::still_holds() const { return inode_ && inode_ == inode_at(path.c_str()); }

ByteHandle::ByteHandle(const FileIdentity& identity, const FileView& view, bool writes) {
  if (view.leaves != Leaves::bytes || !identity.still_holds()) return;
  const int mode = writes ? MPI_MODE_WRONLY : MPI_MODE_RDONLY;
  if (real::File_open(MPI_COMM_SELF, identity.path.c_str(), mode, MPI_INFO_NULL, &file) !=
      MPI_SUCCESS) {
    file = MPI_FILE_NULL;
  } else if (real::File_set_errhandler(file, MPI_ERRORS_RETURN) != MPI_SUCCESS ||
             real::File_set_view(file, view.displacement, MPI_BYTE, view.filetype, "native",
                                 MPI_INFO_NULL) != MPI_SUCCESS) {
    real::File_close(&file);
  }
}

ByteHandle::~ByteHandle() {
  if (file != MPI_FILE_NULL) real::File_close(&file);
}

}  // namespace sluice::file
