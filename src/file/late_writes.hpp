// Open MPI's OMPIO returns from a blocking collective write while an aggregator still holds the
// data. Its next collective call waits for that, but independent chunks would overtake it.
//
// So each rank counts the collective writes that it has left, and one that is about to split asks
// whether all have left as many. They answer from inside the call in which they are waiting for it.
// Small calls thus gain no message.
#pragma once

#include "file/rank_tree.hpp"

namespace sluice::file {

// These do nothing on other MPIs. Call them without the Lock.
void start_counting_writes(MPI_File file, const RankTree& tree);
void count_collective_write(MPI_File file);
void await_collective_writes(MPI_File file);
void stop_counting_writes(MPI_File file);

// Takes in another rank's question or answer.
void hear_of_writes(Channel& channel, const Notice& notice, int sender);

// At the end and under the Lock, for the files that the program left open.
void forget_writes(Lifetime lifetime);

}  // namespace sluice::file
