// From the program's datatypes to layouts. A layout does not refer to the datatype, which the
// program may free while the call is pending.
#pragma once

#include "datatype/layout.hpp"
#include "real.hpp"

namespace sluice {

// The two ends of a message may use different datatypes, so they can agree only on bytes; and
// MPICH loses data when a message ends inside any other leaf. Accumulates and data conversion need
// to know the elements.
enum class Leaves { bytes, elements };

Count extent_of(MPI_Datatype type);

// What `count` items at `origin` can touch.
Span span_of(Count origin, Count count, MPI_Datatype type);

Block layout_of(Count origin, Count count, MPI_Datatype type, Leaves leaves = Leaves::bytes);

// The same for a buffer, which is also checked for being null.
Block layout_of(const void* buffer, Count count, MPI_Datatype type, Leaves leaves = Leaves::bytes);

// For a handle that the MPI returned, which is the caller's to free unless it is predefined.
void free_if_derived(MPI_Datatype type);

// Between these two, each datatype keeps its layout as an attribute.
void start_layout_cache();
void stop_layout_cache();

// MPI_Type_free, with the cached layout dropped first.
int free_with_layout(MPI_Datatype* type);

}  // namespace sluice
