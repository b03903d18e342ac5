// The point-to-point calls.
#pragma once

#include "datatype/size.hpp"
#include "p2p/buffered.hpp"
#include "p2p/outgoing.hpp"
#include "p2p/probe.hpp"
#include "triage/small.hpp"

namespace sluice {

namespace p2p {

int send_in_mode(Call<args::Send> call, Mode mode);

template <Mode Chosen>
int send(Call<args::Send> call) {
  return send_in_mode(call, Chosen);
}

int receive(Call<args::Recv> call);
int sendrecv(Call<args::Sendrecv> call);
int sendrecv_replace(Call<args::SendrecvReplace> call);

int probe(Call<args::Probe> call);
int try_probe(Call<args::Iprobe> call);
int matched_probe(Call<args::Mprobe> call);
int try_matched_probe(Call<args::Improbe> call);
int matched_receive(Call<args::Mrecv> call);

inline bool is_small_and_no_head(const args::Mrecv& call) {
  return matched_head_count.load(std::memory_order_relaxed) == 0 &&
         bytes_of(call.room, call.type) < threshold.load(std::memory_order_relaxed);
}

int partitioned_send(Call<args::Psend> call);
int partitioned_receive(Call<args::Psend> call);
int ready(Call<args::Pready> call);
int ready_range(Call<args::PreadyRange> call);
int ready_list(Call<args::PreadyList> call);
int arrived(Call<args::Parrived> call);

}  // namespace p2p
}  // namespace sluice
