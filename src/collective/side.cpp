#include "collective/side.hpp"

#include <algorithm>

#include "mpi/failure.hpp"
#include "mpi/quirks.hpp"
#include "triage/weight.hpp"

namespace sluice::collective {
namespace {

bool is_small_piece(const Piece& piece) { return !piece.is_large && piece.bytes > 0; }

Count checked_bytes(Count count, MPI_Datatype type) {
  require(count == 0 || looks_valid(type, MPI_DATATYPE_NULL), MPI_ERR_TYPE);
  const Count bytes = bytes_of(count, type);
  require(bytes != kHuge, MPI_ERR_COUNT);
  return bytes;
}

}  // namespace

void Side::same(void*& buffer, Count& count, MPI_Datatype& type, const Partners& partners) {
  add_equal_pieces(buffer, count, type, partners, false);
}

void Side::spaced(void*& buffer, Count& count, MPI_Datatype& type, const Partners& partners) {
  add_equal_pieces(buffer, count, type, partners, true);
}

void Side::varying(void*& buffer, IntArray& counts, IntArray& displacements, MPI_Datatype& type,
                   const Partners& partners) {
  type_ = &type;
  if (!partners.empty() && looks_valid(type, MPI_DATATYPE_NULL)) unit_ = extent_of(type);
  add_varying_pieces(buffer, counts, displacements, type, partners);
}

void Side::varying(void*& buffer, IntArray& counts, IntArray& displacements,
                   const MPI_Datatype*& types, const Partners& partners) {
  types_ = &types;
  add_varying_pieces(buffer, counts, displacements, types, partners);
  if (partners.empty()) return;
  // Open MPI reads them until the call ends, and its Fortran bindings free them sooner.
  own_types_.assign(types, types + partners.size());
  types = own_types_.data();
}

void Side::add_equal_pieces(void*& buffer, Count& count, MPI_Datatype& type,
                            const Partners& partners, bool is_spaced) {
  buffer_ = &buffer;
  count_ = &count;
  type_ = &type;
  has_one_piece_for_all_ = !is_spaced;
  if (partners.empty()) return;
  const Count length = repair_->count(count);
  const Count bytes = checked_bytes(length, type);
  if (bytes > 0) repair_->uses(type);
  const Count spacing = is_spaced && bytes > 0 ? length * extent_of(type) : 0;
  for (const Partner& partner : partners) {
    pieces.push_back({partner, length, std::ssize(pieces) * spacing, type, bytes});
  }
  declare_buffer();
}

void Side::add_varying_pieces(void*& buffer, IntArray& counts, IntArray& displacements,
                              const auto& types, const Partners& partners) {
  require(partners.empty() || (!counts.is_null() && !displacements.is_null()), MPI_ERR_ARG);
  buffer_ = &buffer;
  counts_ = &counts;
  displacements_ = &displacements;
  if (has_wrapped) repair_->mends_displacements();
  Count sum = 0;
  for (int i = 0; i < std::ssize(partners); ++i) {
    const Count count = repair_->count(counts[i]);
    MPI_Datatype type = type_at(types, i);
    Piece& piece =
        pieces.emplace_back(Piece{partners[i], count, 0, type, checked_bytes(count, type)});
    if (piece.bytes == 0) continue;
    repair_->uses(type);
    piece.offset = has_wrapped ? sum : displacements[i] * unit_;
    if (has_wrapped) sum += count * extent_of(type);
  }
  declare_buffer();
}

void Side::declare_buffer() {
  origin_ = address_of(*buffer_);
  Span hull{kHuge, -kHuge};
  for (const Piece& piece : pieces) {
    if (piece.bytes == 0) continue;
    const Span span = span_of(origin_ + piece.offset, piece.count, piece.type);
    hull = {std::min(hull.first, span.first), std::max(hull.last, span.last)};
  }
  if (is_null_buffer(hull) && origin_ == 0 && quirk::kTakesNullBuffers) {
    throw Failure{MPI_ERR_BUFFER,
                  "the buffer is null. If it could not be allocated, its size may have wrapped in "
                  "an int: compute that in 64 bits."};
  }
  require(!is_null_buffer(hull), MPI_ERR_BUFFER);
  repair_->uses(hull, access_);
}

void Side::extract_large(Count smallest, bool is_refused, bool is_swapped) {
  for (Piece& piece : pieces) piece.is_large = piece.bytes >= smallest;
  const auto has_offset = [](const Piece& piece) {
    return is_small_piece(piece) && span_of(0, 1, piece.type).first != 0;
  };
  const bool needs_bytes = quirk::kForgetsOffsetInPlace && is_swapped &&
                           std::ranges::any_of(pieces, has_offset) &&
                           !std::ranges::all_of(pieces, is_small_piece);
  if (count_ != nullptr) {
    if (!has_small_pieces()) *count_ = 0;
    if (quirk::kKeepsTypeOfEmptyPlan && !pieces.empty() && pieces[0].is_large) *type_ = MPI_BYTE;
  } else if (counts_ != nullptr && (is_refused || needs_bytes || !rewrite_in_place())) {
    rewrite_to_bounce();
  }
  for (Piece& piece : pieces) {
    if (!is_refused && (piece.is_large || is_bounced()) && piece.partner.rank != MPI_PROC_NULL) {
      piece.data = layout_of(origin_ + piece.offset, piece.count, piece.type);
    }
  }
}

// A piece that goes to several partners is copied once.
bool Side::is_repeated(const Piece& piece) const {
  return has_one_piece_for_all_ && &piece != pieces.data();
}

void Side::shadow_small_pieces(gpu::Shadows& shadows, bool is_in_place) {
  if (is_bounced()) return;
  std::vector<Block> blocks;
  Count total = 0;
  for (Piece& piece : pieces) {
    if (!is_small_piece(piece) || is_repeated(piece)) continue;
    total += piece.bytes;
    if (piece.partner.rank == MPI_PROC_NULL && !has_one_piece_for_all_) continue;
    piece.data = blocks.emplace_back(layout_of(origin_ + piece.offset, piece.count, piece.type));
  }
  const Block data = sequence(std::move(blocks));
  if (!gpu::is_sparse(data) || !std::in_range<int>(total)) {
    shadows.add(*buffer_, data, access_ == Access::read || is_in_place,
                access_ == Access::write ? kHuge : 0);
  } else if (shadows.must_stage(data)) {
    rewrite_to_bounce(type_ != nullptr ? bounce_item_.packed_item(*type_) : MPI_BYTE,
                      gpu::device_place_of(data));
    staged_bytes = data.size();
  }
}

bool Side::has_small_pieces() const {
  return std::any_of(pieces.begin(), pieces.end(), is_small_piece);
}

// The displacements stay as they are if they fit, or else count from the lowest small piece.
bool Side::rewrite_in_place() {
  const auto displacement = [&](const Piece& piece) {
    return unit_ != 0 ? piece.offset / unit_ : 0;
  };
  Count lowest = kHuge;
  Count highest = -kHuge;
  for (const Piece& piece : pieces) {
    if (!is_small_piece(piece)) continue;
    lowest = std::min(lowest, displacement(piece));
    highest = std::max(highest, displacement(piece) + piece.count);
  }
  const bool fits = lowest > highest || (std::in_range<int>(lowest) && std::in_range<int>(highest));
  if (!fits && !std::in_range<int>(highest - lowest)) return false;
  const Count base = fits ? 0 : lowest;
  std::vector<int> counts;
  std::vector<int> displacements;
  for (const Piece& piece : pieces) {
    counts.push_back(is_small_piece(piece) ? narrow(piece.count) : 0);
    displacements.push_back(is_small_piece(piece) ? narrow(displacement(piece) - base) : 0);
  }
  *buffer_ = pointer_to(address_of(*buffer_) + base * unit_);
  rewrite_arrays(std::move(counts), std::move(displacements));
  return true;
}

void Side::keep_from_being_empty(int own_rank) {
  if (counts_ == nullptr || has_small_pieces()) return;
  std::vector<int> counts(pieces.size());
  counts[own_rank] = 1;
  use_bounce(1);
  rewrite_arrays(std::move(counts), std::vector<int>(pieces.size()));
}

void Side::rewrite_to_bounce(MPI_Datatype item, const gpu::Place& place) {
  const Count item_size = size_of(item);
  std::vector<int> counts;
  std::vector<int> displacements;
  Count total = 0;
  for (const Piece& piece : pieces) {
    counts.push_back(is_small_piece(piece) ? narrow(piece.bytes / item_size) : 0);
    displacements.push_back(narrow(total));
    total += is_repeated(piece) ? 0 : counts.back();
  }
  use_bounce(total * item_size, item, place);
  if (count_ != nullptr) {
    *count_ = counts.front();
  } else {
    rewrite_arrays(std::move(counts), std::move(displacements));
  }
}

void Side::use_bounce(Count bytes, MPI_Datatype item, const gpu::Place& place) {
  *buffer_ = pointer_to(bounce_.emplace(bytes, place).address());
  if (type_ != nullptr) {
    *type_ = item;
  } else {
    own_types_.assign(pieces.size() + 1, MPI_BYTE);
    *types_ = own_types_.data();
  }
}

void Side::rewrite_arrays(std::vector<int> counts, std::vector<int> displacements) {
  small_counts_ = OwnedInts(std::move(counts));
  small_displacements_ = OwnedInts(std::move(displacements));
  *counts_ = small_counts_.view();
  *displacements_ = small_displacements_.view();
}

// A piece with no partner has its place but no data. The runs between such pieces are copied whole.
void Side::for_each_bounced(auto copy) const {
  if (!bounce_) return;
  Count place = bounce_->address();
  std::vector<Block> run;
  const auto copy_run = [&] {
    const Block data = sequence(std::exchange(run, {}));
    copy(data, pointer_to(place - data.size()));
  };
  for (const Piece& piece : pieces) {
    if (!is_small_piece(piece) || is_repeated(piece)) continue;
    piece.data.count != 0 ? run.push_back(piece.data) : copy_run();
    place += piece.bytes;
  }
  copy_run();
}

void Side::fill_bounce() const { for_each_bounced(gpu::pack); }

void Side::drain_bounce() const {
  for_each_bounced([](const Block& data, const void* place) { gpu::unpack(place, data); });
}

}  // namespace sluice::collective
