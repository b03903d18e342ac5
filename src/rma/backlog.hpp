// What the MPI still holds of a call's chunks: copies of their data, and their datatypes. It is
// kept bounded by waiting for local completion.
//
// Cost: under a lock, a flush for every 16 MiB that is copied, and when the staging pool is full.
// An active epoch allows no flush, so there only an MPI that runs short of datatypes waits, for a
// round trip to the target.
#pragma once

#include <list>

#include "rma/target.hpp"
#include "rma/window.hpp"

namespace sluice::rma {

class Backlog {
 public:
  Backlog(const Target& target, bool is_passive) : target_(target), is_passive_(is_passive) {}

  void add_copy(Count bytes) { copied_bytes_ += bytes; }

  // Frees what earlier calls on the window have staged, if the pool needs that.
  void make_room_to_stage(Count bytes) const;

  // Waits if the chunks so far hold too much.
  void after_chunk(bool is_last);

  void flush();

  std::list<View> views;

  // Of the chunk in hand. Once the window has them, another thread's flush may free them.
  StagedOrigins staged;

 private:
  void flush(int rank) const;
  void await_target() const;

  const Target& target_;
  const bool is_passive_;
  Count copied_bytes_ = 0;
};

}  // namespace sluice::rma
