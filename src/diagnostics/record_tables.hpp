// The tables in this rank's record. What they have no room for stays unknown to the reader.
// The tracker calls these under its mutex.
#pragma once

#include <optional>

#include "base/record.hpp"
#include "real.hpp"

namespace sluice::tracker {

// Shares the record, and fills in what is known before the MPI starts.
void open_record();

// Lists them anew if the loader has added any.
void note_loaded_files();

ScopeRecord* find_scope(std::uint32_t handle);
void add_scope(std::uint32_t handle, Key key, int rank, int size);

struct Place {
  int rank;
  int size;
  int leader;  // Its rank 0 in the world, which tells apart the communicators of one split.
};

// None in a null or an intercommunicator. This one asks the MPI, and needs no mutex.
std::optional<Place> place_in(MPI_Comm comm);

RequestRecord* find_request(Word handle);
bool add_request(const RequestRecord& request, Word handle);

// Returns the new length, or zero if the table is full.
Count extend_series(Key scope, bool sends, int peer, int tag);

}  // namespace sluice::tracker
