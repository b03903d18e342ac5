#include "file/position.hpp"

#include "file/view.hpp"
#include "mpi/failure.hpp"
#include "mpi/quirks.hpp"

namespace sluice::file {
namespace {

constexpr MPI_Offset kBeyondAnyFile = MPI_Offset{1} << 62;

// Recursive, because an error handler may make file calls.
std::recursive_mutex borrowing;

std::optional<MPI_Offset> ask_plainly(MPI_File file) {
  MPI_Offset position = kBeyondAnyFile;
  const int result = real::File_get_position_shared(file, &position);
  return result == MPI_SUCCESS ? std::optional(position) : std::nullopt;
}

// OMPIO answers for a sequential file. The program's error handler must not hear ROMIO refuse.
std::optional<MPI_Offset> ask_for_position(MPI_File file) {
  int mode = 0;
  pass_on(real::File_get_amode(file, &mode));
  if ((mode & MPI_MODE_SEQUENTIAL) == 0) return ask_plainly(file);
  static std::mutex swapping_handlers;
  const std::lock_guard guard(swapping_handlers);
  MPI_Errhandler handler{};
  pass_on(real::File_get_errhandler(file, &handler));
  real::File_set_errhandler(file, MPI_ERRORS_RETURN);
  const auto position = ask_plainly(file);
  real::File_set_errhandler(file, handler);
  real::Errhandler_free(&handler);
  return position;
}

// Open MPI divides by the size of the etype, unsigned: its pointer, or else what it was given.
bool is_no_answer(MPI_File file, MPI_Offset position) {
  return position < 0 || position >= kBeyondAnyFile / FileView(file).etype_size;
}

}  // namespace

std::optional<MPI_Offset> shared_position(MPI_File file) {
  const auto position = ask_for_position(file);
  return position && !is_no_answer(file, *position) ? position : std::nullopt;
}

bool lacks_shared_pointer(MPI_File file) {
  const auto position = quirk::kMayLackSharedPointer ? ask_for_position(file) : std::nullopt;
  return position && is_no_answer(file, *position);
}

void set_shared_position(const char* call_name, MPI_File file, const RankTree& tree,
                         MPI_Offset position) {
  pass_on(real::File_seek_shared(file, position, MPI_SEEK_SET));
  if (!quirk::kSeeksSharedInBytes) return;
  // Nothing else tells OMPIO from ROMIO. The sum keeps the pointer still until all have looked.
  const bool has_missed = shared_position(file) != position;
  if (tree.add_up(call_name, has_missed ? 1 : 0).of_all == 0) return;
  pass_on(real::File_seek_shared(file, position * FileView(file).etype_size, MPI_SEEK_SET));
}

BorrowedPointer::BorrowedPointer(MPI_File file, MPI_Offset offset)
    : guard_(borrowing), file_(file) {
  pass_on(real::File_get_position(file, &usual_position_));
  pass_on(real::File_seek(file, offset, MPI_SEEK_SET));
}

BorrowedPointer::~BorrowedPointer() { real::File_seek(file_, usual_position_, MPI_SEEK_SET); }

}  // namespace sluice::file
